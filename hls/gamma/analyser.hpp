// A linear pulse processor: the energy and weight of every pulse that has calm samples around it.
//
// A hit after C::before calm samples opens a window. Anything may happen in its first C::rise
// samples, and its last C::after must be calm. The energy is the sum of y over the window, plus
// the tail that its last two samples foretell, less the same for the two before it. No test depends
// on the pulse's size, so all energies are lost alike, and one weight makes up for that.
// The same filter on windows with no pulse gives the response: what noise does to a line.
//
// The weight is twice that of a `live_time`, less that of one half as quick. Their lags cancel
// when the rate changes, and a gap between them shows that it changes too fast.
//
// In:   `probes` for every beat, and an `analysis` for every frame.
// Out:  a `tick` for each pulse in range, to the tallies P in turn, and for some empty windows, to
//       the tallies B. All of these streams end each frame. An `event` for each pulse to a list L,
//       if there is one. At a frame's end, the counters that `frame_checker` and `result_formatter` take.
// Rate: a beat a clock, and no tally gets a tick on every clock for long.
// Cost: four multipliers, and three more for each tally that can get a tick in one beat; no RAM.
// C:    lanes; before, rise and after; last_tail and earlier_tail, times 2^8; response_bins, and
//       response_period, the samples between empty windows; tick and debt_shift; burst_shift.
#ifndef PG_GAMMA_ANALYSER_HPP
#define PG_GAMMA_ANALYSER_HPP
#include "../dsp/delay.hpp"
#include "flag_history.hpp"
#include "live_time.hpp"
#include "window_lister.hpp"

namespace pg {

// Which samples end a window.
template <class C> struct pile_up_rejector {
  static const int N = C::lanes, window = C::rise + C::after;
  static_assert(C::before >= 1 && C::rise >= 1 && C::after >= 1, "a window has three parts");

  struct windows {
    flags<N> opened, too_tall, measured;
    flags<N> live;  // a pulse's window could have ended here
  };

  // Only these remember a trigger, which the next frame must not see.
  struct triggering {
    dead_time<C::rise - 1, N> ragged_edge;
    lately<larger(0, C::rise - C::before - 1), N> rising;
    flag_history<C::rise - 1, N> opened;
    flag_history<C::after, N> risen;
  } pulses;
  lately<C::before, N> stirred_before;
  lately<C::after - 1, N> stirred_after;
  lately<C::before + window - 1, N> stirred_throughout;
  lately<C::rise - 1, N> lately_clipped;

  windows filter(flags<N> hit, flags<N> calm, flags<N> clipped, bool first, bool last) {
#pragma HLS INLINE
    // A frame's first sample is neither, so that no window reaches into the frame before.
    const flags<N> start = ap_uint<1>(first), stirred = ~calm | start;
    const flags<N> edges = hit & ~start & ~stirred_before.filter(stirred);
    const flags<N> opened = pulses.ragged_edge.filter(edges);
    pulses.opened.push(opened);
    const flags<N> risen = pulses.opened.ago(C::rise - 1);
    // Clipping spoils a window, but it shows that the pulse was above full scale.
    const flags<N> too_tall = risen & (clipped | lately_clipped.filter(clipped));
    pulses.risen.push(risen & ~too_tall);
    const flags<N> calm_after = ~(stirred | stirred_after.filter(stirred));
    const flags<N> measured = pulses.risen.ago(C::after) & calm_after;
    const flags<N> busy = stirred | pulses.rising.filter(opened);
    const flags<N> live = ~(busy | stirred_throughout.filter(busy));
    if (last) pulses = triggering();
    return {opened, too_tall, measured, live};
  }
};

// The energy of a window that ends in any lane.
template <class C> struct energy_filter {
  static const int N = C::lanes, window = C::rise + C::after;
  typedef ap_int<level_t::width + bits_for(window - 1)> sum_t;
  typedef ap_int<22 + bits_for(window + (C::last_tail + C::earlier_tail) / 128)> area_t;

  struct terms {
    lanes<sum_t, N> sum;
    lanes<ap_int<18>, N> last, earlier;  // the window's last two samples, less the two before it

    // A sum of y, with the tail that is foretold, times 2^4.
    template <class X> area_t foretold(lane_t<N> lane, X samples) const {
#pragma HLS INLINE
      const auto tail = last.select(lane) * C::last_tail + earlier.select(lane) * C::earlier_tail;
      return known<area_t>((shl<8>(samples) + tail) >> 4);
    }
    area_t area(lane_t<N> lane) const {
#pragma HLS INLINE
      return foretold(lane, sum.select(lane));
    }
    ap_int<12> energy(lane_t<N> lane, ap_uint<24> gain) const {
#pragma HLS INLINE
      return saturate<ap_int<12> >(rounded<28>(area(lane) * gain));
    }
  };

  delay<level_t, window, N> late;
  sample_delay<ap_int<18>, N> previous;
  running_sum<sum_t, N> summing;

  terms filter(const lanes<level_t, N>& y) {
#pragma HLS INLINE
    const lanes<ap_int<18>, N> change = y - late.filter(y);
    return {summing.filter(change), change, previous.filter(change)};
  }
};

template <class C, class Pulses, class Blanks, class Lists> struct analyser;

template <class C, int... P, int... B, int... L>
struct analyser<C, indices<P...>, indices<B...>, indices<L...> > {
  static const int N = C::lanes, window = C::rise + C::after;
  static const int block_beats = (1 << C::burst_shift) / N, tallies = sizeof...(P);
  static const int ticks = larger(1, N / C::tick), tick_lanes = N / ticks;  // in a beat
  static_assert(C::response_period <= N * block_beats, "a block must hold whole periods");
  static_assert(C::response_period >= window, "an empty window must close before the next opens");
  static_assert(C::tick >= window, "a pulse must not change its own weight");
  static_assert(tallies * window > N, "the tallies must be able to outrun the pulses");
  static_assert(int(sizeof...(B)) * C::response_period >= N, "each empty window needs a tally");
  typedef ap_uint<C::burst_shift + 1> hits_t;
  typedef ap_int<counter_t::width> total_t;
  typedef live_time<C::debt_shift, C::tick> quick_t;
  typedef typename energy_filter<C>::terms terms_t;

  struct weights {
    typename quick_t::own_weight_t quick, slow;

    weight_t used() const {
#pragma HLS INLINE
      return known<weight_t>(shl<1>(quick) - slow);
    }
  };
  // The weights of a beat's pulses.
  struct weighed {
    ap_int<weight_t::width + bits_for(N)> quick, slow, overflow;
  };

  bool first = true;
  analysis given = {0, 0};
  pile_up_rejector<C> finder;
  energy_filter<C> energies;
  window_lister<C> lister;
  quick_t quick;
  live_time<C::debt_shift + 1, C::tick> slow;

  // Each frame starts with these anew.
  struct accounts {
    cycle<C::tick / tick_lanes> tick_phase;
    typename quick_t::samples_t tick_followed = 0, tick_live = 0;

    ap_uint<bits_for(block_beats - 1)> block_phase = 0;
    hits_t block_hits = 0, previous_hits = 0;
    ap_uint<bits_for(tallies - 1)> turn = 0;  // the tally that takes the next pulse

    count_t samples = 0, followed = 0, live = 0, blind = 0, triggers = 0, hits = 0;
    total_t quick_total = 0, slow_total = 0, overflow = 0;
    ap_uint<count_t::width + C::burst_shift> hit_products = 0;
  } frame;

  bool step(hls::stream<typename probes<N>::beat_t>& in, hls::stream<analysis::beat_t>& settings_in,
            each<P, hls::stream<tick::beat_t>&>... pulses,
            each<B, hls::stream<tick::beat_t>&>... blanks, each<L, hls::stream<event::beat_t>&>... events,
            hls::stream<ap_uint<32> >& known_rate_out, hls::stream<count_t>& samples_out,
            hls::stream<count_t>& followed_out, hls::stream<count_t>& live_out,
            hls::stream<count_t>& blind_out, hls::stream<count_t>& triggers_out,
            hls::stream<count_t>& hits_out, hls::stream<counter_t>& hit_products_out,
            hls::stream<counter_t>& quick_out, hls::stream<counter_t>& slow_out,
            hls::stream<counter_t>& overflow_out) {
#pragma HLS INLINE
    if (in.empty() || (first && settings_in.empty())) return false;
    if (first) given = analysis::unpack(settings_in.read());
    const probes<N> beat = receive<probes<N> >(in);
    const bool last = beat.y.last;
    const flags<N> present = ~beat.y.absent, followed = present & everywhere<N>(!beat.lost);
    const flags<N> hit = beat.hit & followed;
    const auto found = finder.filter(hit, beat.calm & followed, beat.y.clipped, first, last);
    const terms_t terms = energies.filter(beat.y.value);
    weights weight[ticks];
#pragma HLS ARRAY_PARTITION variable=weight complete
    for (int t = 0; t < ticks; ++t)
      weight[t] = pass(part(present, t), part(followed, t), part(found.live, t));

    flags<N> dealt[tallies];
#pragma HLS ARRAY_PARTITION variable=dealt complete
    deal(found.measured, dealt);
    const auto too_tall = shl<weight_fraction>(count<N>(found.too_tall & present));
    weighed all = {too_tall, too_tall, too_tall};
    (void)in_order{(measure(dealt[P], terms, weight, last, all, pulses), 0)...};
    (void)in_order{(measure_nothing(B, found.live, terms, weight, last, blanks), 0)...};
    (void)in_order{0, (lister.list(beat.y.value, found.opened, found.measured, terms, given.gain,
                                   weight[0].used(), events), 0)...};

    accumulate(frame.quick_total, all.quick);
    accumulate(frame.slow_total, all.slow);
    accumulate(frame.overflow, all.overflow);
    accumulate(frame.samples, count<N>(present));
    accumulate(frame.followed, count<N>(followed));
    accumulate(frame.live, count<N>(found.live));
    accumulate(frame.triggers, count<N>(found.opened));
    count_hits(count<N>(hit), present[N - 1]);

    first = last;
    if (last) {
      known_rate_out.write(given.known_rate);
      samples_out.write(frame.samples);
      followed_out.write(frame.followed);
      live_out.write(frame.live);
      blind_out.write(frame.blind);
      triggers_out.write(frame.triggers);
      hits_out.write(frame.hits);
      hit_products_out.write(frame.hit_products);
      quick_out.write(frame.quick_total);
      slow_out.write(frame.slow_total);
      overflow_out.write(frame.overflow);
      frame = accounts();
      quick.restart();
      slow.restart();
    }
    return true;
  }

  static flags<tick_lanes> part(flags<N> x, int tick) {
#pragma HLS INLINE
    return x >> (tick * tick_lanes);
  }

  // Returns the weights for these samples, which are a tick or part of one.
  weights pass(flags<tick_lanes> present, flags<tick_lanes> followed, flags<tick_lanes> live) {
#pragma HLS INLINE
    const weights now = {quick.weight(), slow.weight()};
    accumulate(frame.tick_followed, count<tick_lanes>(followed));
    accumulate(frame.tick_live, count<tick_lanes>(live));
    if (frame.tick_phase.advance()) {
      accumulate(frame.blind, quick.blind() && present[tick_lanes - 1] ? C::tick : 0);
      quick.tick(frame.tick_followed, frame.tick_live);
      slow.tick(frame.tick_followed, frame.tick_live);
      frame.tick_followed = frame.tick_live = 0;
    }
    return now;
  }

  // Gives each tally at most one of a beat's pulses. In the emulator none can fall behind, so there
  // they need not take turns.
  void deal(flags<N> measured, flags<N> dealt[tallies]) {
#pragma HLS INLINE
    const bool in_turn = N <= most_lanes && tallies > 1;
    const int turn = in_turn ? frame.turn.to_int() : 0, many = count<N>(measured);
    if (in_turn) frame.turn = (turn + many) % tallies;
    for (int tally = 0; tally < tallies; ++tally) dealt[tally] = 0;
    for (int pulse = 0; pulse < tallies; ++pulse) {
      const flags<N> next = oldest<N>(measured);
      measured ^= next;
      for (int tally = 0; tally < tallies; ++tally)
        if (turn == (tally + tallies - pulse) % tallies) dealt[tally] = next;
    }
  }

  void measure(flags<N> end, const terms_t& terms, const weights weight[ticks], bool last,
               weighed& all, hls::stream<tick::beat_t>& out) const {
#pragma HLS INLINE
    if (skips<N>(end == 0 && !last)) return;
    const lane_t<N> lane = lane_of<N>(end);
    const weights own = weight[ticks > 1 ? lane.to_int() / tick_lanes : 0];
    const ap_int<12> energy = terms.energy(lane, given.gain);
    const bool in_range = energy < spectrum_bins;
    const tick pulse = {energy < 0 ? 0 : energy.to_int(), own.used(), end != 0 && in_range, last};
    if (pulse.present || last) out.write(pulse.pack());
    all.quick += end != 0 ? own.quick.to_int() : 0;
    all.slow += end != 0 ? own.slow.to_int() : 0;
    all.overflow += end != 0 && !in_range ? own.used().to_int() : 0;
  }

  // Empty windows start at the multiples of C::response_period.
  void measure_nothing(int tally, flags<N> live, const terms_t& terms, const weights weight[ticks],
                       bool last, hls::stream<tick::beat_t>& out) const {
#pragma HLS INLINE
    const int lane = (tally * C::response_period + window - 1) % N;
    const int place = (frame.block_phase.to_int() * N + lane) & (C::response_period - 1);
    const bool empty = place == window - 1 && live[lane] && frame.previous_hits != 0;
    if (skips<N>(!empty && !last)) return;
    // Weighted as the pulses of this moment are, so that a busy spell has its say.
    const auto busy = weight[lane / tick_lanes].used() * frame.previous_hits;
    const weight_t say = saturate<weight_t>(rounded<weight_fraction>(busy));
    const ap_int<13> bin = terms.energy(lane, given.gain) + C::response_bins / 2;
    const tick blank = {bin, say, empty && bin >= 0 && bin < C::response_bins, last};
    if (blank.present || last) out.write(blank.pack());
  }

  // The hits of neighbouring blocks are alike only as far as the rate varies.
  void count_hits(ap_uint<bits_for(N)> hits, bool whole_beat) {
#pragma HLS INLINE
    accumulate(frame.hits, hits);
    accumulate(frame.block_hits, hits);
    if (frame.block_phase++ == block_beats - 1 && whole_beat) {
      accumulate(frame.hit_products, frame.block_hits * frame.previous_hits);
      frame.previous_hits = frame.block_hits;
      frame.block_hits = 0;
    }
  }
};

}  // namespace pg
#endif
