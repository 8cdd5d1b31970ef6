// Makes a frame's spectrum from its channels' sums, each times the weight that the network gives it.
//
// With W the sum of a channel's weights, Q that of their squares, and X its other `term`s:
//
//   counts = W + g (Q - W) + sum(h X)        variance = Q + 2 m g (Q - W) + sum(n h^2 X)
//
// Classically g is 0, and h is -1 for pairs, 1 for triples and 0 for piled-up segments. The network
// adds a factor to each h, and gives 16 g. Its factors hold at the edges of C::rows rows, and
// are joined by straight lines. Every term but W fades with the rate. n is the variance of one count
// of a term: the frame's `pair_noise`, or m, its `piled_noise`.
#ifndef PG_GAMMA_NETWORK_CORRECTION_HPP
#define PG_GAMMA_NETWORK_CORRECTION_HPP
#include "logarithm.hpp"
#include "pulse_beats.hpp"

namespace pg {

static const int spectrum_fraction = 10, factor_fraction = 11;
typedef ap_int<factor_fraction + 3> factor_t;

// The network's view of the matrix, which does not depend on the frame's length.
//
// In:   a frame's C::counters counters, of which the one at C::total_at is N; then its matrix.
// Out:  for each of C::rows rows, log2(1 + 4096 count / N) of each duration, with C::pooled of the
//       matrix's rows added up; then the row's number and its logarithm. All lose C::drop bits.
// Rate: a beat a clock. Cost: one small multiplier.
template <class C, class T> struct matrix_pooler {
  typedef ap_uint<C::in_t::width + bits_for(C::pooled - 1)> sum_t;
  cycle<C::counters> counter;
  cycle<C::columns> column;
  cycle<C::pooled> part;
  cycle<C::rows> row;
  bool heading = true, numbering = false, closing = false, first_part = true;
  count_t total = 0;
  log_t log_total = 0;
  sum_t sums[C::columns] = {};  // they take turns at the front

  bool step(hls::stream<counter_t>& counters, hls::stream<typename C::in_t>& in,
            hls::stream<typename C::out_t>& out) {
#pragma HLS INLINE
    const bool adding = !heading && !numbering && !closing;
    if ((heading && counters.empty()) || (adding && in.empty())) return false;
    const bool is_total = heading && counter.index == C::total_at;
    const bool sends = adding ? part.last() : !heading, is_number = numbering;
    const log_t number = shl<log_fraction + 2>(row.index) >> bits_for(C::rows - 1);
    ap_uint<32> raised = row.index + 1;
    if (heading) {
      const count_t value = counters.read();
      if (is_total) total = value | count_t(1);
      raised = value | count_t(1);
      heading = !counter.advance();
    } else if (adding) {
      const sum_t sum = (first_part ? sum_t(0) : sums[0]) + in.read();
      for (int k = 0; k < C::columns - 1; ++k) {
#pragma HLS UNROLL
        sums[k] = sums[k + 1];
      }
      sums[C::columns - 1] = sum;
      raised = saturate<ap_uint<32> >(shl<12>(sum) + total);
      if (column.advance()) first_part = numbering = part.advance();
    } else {
      heading = closing && row.advance();
      closing = numbering;
      numbering = false;
    }
    const log_t log = log2_of<T>(raised), value = log - (adding ? log_total : log_t(0));
    if (is_total) log_total = log;
    if (sends) out.write(log_code<typename C::out_t, C::drop>(is_number ? number : value));
    return true;
  }
};

// Lets through what belongs to a frame that is kept. Its outputs hold all of one frame, so a host
// that is blocked never holds up the network.
//
// In:   for each frame whether it is kept, C::counters counters, and the network's C::factors outputs.
//       A core with no network has no such stream. The counter at C::corrected_at is followed by the
//       two noises.
// Out:  the counters; and as factors the two noises, then the outputs, or zeros if not `corrected`.
// Rate: a beat a clock. Cost: no multiplier, no RAM.
template <class C, class... Output> struct frame_sieve {
  bool opening = true, weighing = false, kept = false, corrected = false;
  cycle<C::counters> counter;
  cycle<larger(C::factors, 1)> factor;

  bool step(hls::stream<ap_uint<1> >& fates, hls::stream<counter_t>& counters,
            hls::stream<Output>&... outputs, hls::stream<counter_t>& counters_out,
            hls::stream<factor_t>& factors) {
#pragma HLS INLINE
    if (opening) {
      if (fates.empty()) return false;
      kept = fates.read();
      opening = false;
    } else if (weighing) {
      bool starved = false;
      (void)in_order{0, (void(starved = outputs.empty()), 0)...};
      if (starved) return false;
      factor_t value = 0;
      (void)in_order{0, (void(value = saturate<factor_t>(shl<factor_fraction>(outputs.read()) >> C::fraction)), 0)...};
      if (kept) factors.write(corrected ? value : factor_t(0));
      opening = factor.advance();
      weighing = !opening;
    } else {
      if (counters.empty()) return false;
      const counter_t value = counters.read();
      if (counter.index == C::corrected_at) corrected = value[0];
      const bool is_noise = counter.index == C::corrected_at + 1 || counter.index == C::corrected_at + 2;
      if (kept) counters_out.write(value);
      if (kept && is_noise) factors.write(noise_t(value));
      const bool done = counter.advance();
      weighing = done && C::factors > 0;
      opening = done && C::factors == 0;
    }
    return true;
  }
};

// In:   each channel's sums; the sieve's factors, of which each edge has one for Q - W and then one
//       for each term.
// Out:  each channel's counts and then its variance, times 2^spectrum_fraction.
// Rate: a clock for each factor, and one more, in each channel. Cost: five multipliers, or one.
// C:    channels, rows; terms, which is 1 if there is no network and only the net pairs are summed.
template <class C> struct corrector {
  static_assert(C::channels % C::rows == 0, "the channels are a whole number of rows");
  static const bool weighs = C::terms > 1;
  static const int turns = C::terms + weighs, reach = bits_for(C::channels / C::rows - 1);
  static const int lost_shift = 4, fraction = factor_fraction + lost_shift;
  static const int excess = fraction + tally_fraction - spectrum_fraction;
  typedef channel_sums<C::terms> sums_t;
  typedef ap_int<44> total_t;  // times 2^(fraction + tally_fraction)

  bool wants_pair_noise = true, wants_piled_noise = false, second = false;
  bool first_turn = true, new_row = true, first_edge = false;
  cycle<C::channels> channel;
  cycle<C::channels / C::rows> within_row;
  cycle<turns> turn;
  noise_t pair_noise = 0, piled_noise = 0;
  typename sums_t::beat_t held = 0;
  factor_t before[turns] = {}, after[turns] = {};  // at the row's ends; they take turns at the front
  total_t counts = 0, variance = 0;

  bool step(hls::stream<typename sums_t::beat_t>& in, hls::stream<factor_t>& factors,
            hls::stream<ap_int<32> >& out) {
#pragma HLS INLINE
    const bool heading = wants_pair_noise || wants_piled_noise;
    const bool wants_factor = !second && (heading || (weighs && new_row));
    const bool wants_sums = !second && !heading && !first_edge && first_turn;
    if ((wants_factor && factors.empty()) || (wants_sums && in.empty())) return false;
    const factor_t factor = wants_factor ? factors.read() : factor_t(0);
    if (wants_sums) held = in.read();
    const sums_t of = sums_t::unpack(held);
    if (second) {
      const total_t least = shl<fraction - 2>(of.squares);
      out.write(saturate<ap_int<32> >((variance < least ? least : variance) >> excess));
      second = false;
    } else if (heading) {
      if (wants_pair_noise) pair_noise = factor;
      piled_noise = factor;
      wants_piled_noise = wants_pair_noise;
      wants_pair_noise = false;
      first_edge = weighs;
    } else {
      add(of, weighs ? joined(factor) : factor_t(0));  // the first edge's totals are never sent
      first_turn = turn.advance();
      second = first_turn && !first_edge;
      first_edge = first_edge && !first_turn;
      if (second) {
        out.write(saturate<ap_int<32> >(rounded<excess>(counts)));
        new_row = within_row.advance();
        wants_pair_noise = channel.advance();
      }
    }
    return true;
  }

  // This turn's factor at this channel.
  factor_t joined(factor_t next) {
#pragma HLS INLINE
    const factor_t end = new_row ? next : after[0];
    const factor_t start = new_row ? after[0] : before[0];
    for (int k = 0; k < turns - 1; ++k) {
#pragma HLS UNROLL
      before[k] = before[k + 1];
      after[k] = after[k + 1];
    }
    before[turns - 1] = start;
    after[turns - 1] = end;
    return start + rounded<reach>((end - start) * within_row.index);
  }

  void add(const sums_t& of, factor_t factor) {
#pragma HLS INLINE
    const bool lost = weighs && first_turn, piled = turn.index > short_piled;
    const int one = 1 << factor_fraction;
    const ap_int<factor_t::width + 1> h =
        factor + (lost || piled ? 0 : turn.index == triples + 1 ? one : -one);
    ap_int<23> term = weighs ? ap_int<23>(of.squares - of.weights) : ap_int<23>(of.net_pairs());
    for (int k = 0; weighs && k < C::terms; ++k) {
#pragma HLS UNROLL
      if (turn.index == k + 1) term = of.terms[k];
    }
    const ap_int<19> weight = lost ? ap_int<19>(h) : ap_int<19>(shl<lost_shift>(h));
    const ap_int<22> square = lost ? ap_int<22>(shl<1>(h)) : ap_int<22>((h * h) >> (factor_fraction - lost_shift));
    const ap_int<23> size = weighs || term >= 0 ? term : ap_int<23>(-term);
    const ap_int<25> spread = saturate<ap_int<25> >((square * (lost || piled ? piled_noise : pair_noise)) >> (tally_fraction + 2));
    counts = (first_turn ? total_t(shl<fraction>(of.weights)) : counts) + apart(total_t(weight * term));
    variance = (first_turn ? total_t(shl<fraction>(of.squares)) : variance) +
               apart(total_t(saturate<ap_int<40> >(shl<2>(spread * size))));
  }
};

}  // namespace pg
#endif
