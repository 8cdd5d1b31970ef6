// Grades a record by the room that its neighbours leave it, and measures the tail that it lies on.
//
// An array's trigger gives the room. In a triggered record it ends before the first dip after the
// top. The tail is the level just before the pulse, above the baseline of the channel's last pulse
// that had a quiet past. Its rate of decay is that of a pulse of its age.
// In:   64 means; an array's room; jobs; the words of loads.
// Out:  those means; a tail; a window; how far to widen the limits; and the grade.
// Rate: a mean a clock. Cost: a RAM of 16 x 32 bits a channel, 1 multiplier.
// C:    CHANNELS; SAMPLES; start(block); pre_weight(block) and level_weight(block), which each add
//       up to 4,096; age_edge(block), the age at which rate `block` begins, or 65,535.
#ifndef PG_TES_GRADER_HPP
#define PG_TES_GRADER_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

template <class C> struct grader {
  // A channel's words: its quiet gap above its least dip, two for each grade, the scale of its
  // fill, and then two rates in each.
  enum { GAPS, SCALE = 2 * (NO_ROOM - 1) + 1, RATES, WORDS = RATES + 8 };
  static const int WEIGHT_FRACTION = 12;
  typedef ap_uint<32> word_t;
  typedef ap_uint<WEIGHT_FRACTION + 1> weight_t;

  banked_table<word_t, WORDS, C::CHANNELS> constants;
  ram<mean_t, C::CHANNELS> baselines;  // a channel's first record counts as quiet
  cycle<BLOCKS> block;
  bool first = true;
  word_t words[RATES] = {};
  room::beat_t given = 0;
  ap_uint<4> age_class = 0;
  mean_t first_mean = 0;
  ap_uint<mean_t::width + WEIGHT_FRACTION> level = 0;

  mean_t top = 0, low = 0;
  ap_uint<6> low_block = 0, dip_block = 0;
  bool dipped = false;

  bool step(hls::stream<mean_t>& means, hls::stream<room::beat_t>& rooms,
            hls::stream<job::beat_t>& jobs, hls::stream<load_word_t>& loads,
            hls::stream<mean_t>& passed, hls::stream<tail::beat_t>& tails,
            hls::stream<window::beat_t>& windows, hls::stream<widening_t>& widenings,
            hls::stream<grade_t>& grades) {
#pragma HLS INLINE
    const bool takes = constants.order.working && !means.empty() && (!first || !rooms.empty());
    if (takes) {
      if (first) given = rooms.read();
      take<false>(means.read(), passed, tails, windows, widenings, grades);
    }
    return constants.serve(jobs, loads) || takes;
  }

  bool step(hls::stream<mean_t>& means, hls::stream<job::beat_t>& jobs,
            hls::stream<load_word_t>& loads, hls::stream<mean_t>& passed,
            hls::stream<tail::beat_t>& tails, hls::stream<window::beat_t>& windows,
            hls::stream<widening_t>& widenings, hls::stream<grade_t>& grades) {
#pragma HLS INLINE
    const bool takes = constants.order.working && !means.empty();
    if (takes) take<true>(means.read(), passed, tails, windows, widenings, grades);
    return constants.serve(jobs, loads) || takes;
  }

  template <bool Triggered>
  void take(mean_t mean, hls::stream<mean_t>& passed, hls::stream<tail::beat_t>& tails,
            hls::stream<window::beat_t>& windows, hls::stream<widening_t>& widenings,
            hls::stream<grade_t>& grades) {
#pragma HLS INLINE
    const ap_uint<6> at = block.index;
    const word_t word = constants.read(at < RATES ? unsigned(at) : unsigned(RATES + (age_class >> 1)));
    for (int each = 0; each < RATES; ++each) {
#pragma HLS UNROLL
      if (at == each) words[each] = word;
    }
    passed.write(mean);
    weigh<Triggered>(mean, at);
    first = block.advance();
    constants.order.working = !first;
    if (first) plan<Triggered>(age_class[0] ? word >> 16 : word, tails, windows, widenings, grades);
  }

  template <bool Triggered> bool quiet() const {
#pragma HLS INLINE
    return Triggered || room{given}.before() >= gap_t(words[GAPS] >> 16);
  }

  template <bool Triggered> void weigh(mean_t mean, ap_uint<6> at) {
#pragma HLS INLINE
    const bool begins = at == 0;
    const weight_t weight = quiet<Triggered>() ? weight_t(C::pre_weight(at)) : weight_t(C::level_weight(at));
    level = (begins ? decltype(level)(0) : level) + apart(mean * weight);
    if (begins) first_mean = mean;
    if (Triggered) find_dip(mean, at);
    else age_class = begins ? ap_uint<4>(0) : ap_uint<4>(age_class + (room{given}.before() > C::age_edge(at)));
  }

  // A dip lies so far below both the top before it and a later block. `low` restarts at a new top.
  void find_dip(mean_t mean, ap_uint<6> at) {
#pragma HLS INLINE
    const bool begins = at == 0, tops = begins || mean > top;
    const ap_uint<mean_t::width + 1> lower = smaller(mean, top);
    const ap_int<mean_t::width + 3> deep = lower - shl<MEAN_FRACTION>(code_t(words[GAPS])) - ((top - first_mean) >> 6);
    const bool dips = !begins && low < deep;
    dip_block = dipped ? dip_block : low_block;
    dipped = !begins && (dipped || dips);
    if (tops) top = mean;
    if (tops || mean < low) {
      low = mean;
      low_block = at;
    }
  }

  template <bool Triggered>
  void plan(ap_uint<16> rate, hls::stream<tail::beat_t>& tails, hls::stream<window::beat_t>& windows,
            hls::stream<widening_t>& widenings, hls::stream<grade_t>& grades) {
#pragma HLS INLINE
    // The second pulse may have begun in the dip's block, or in the one before it.
    const length_t to_dip = dipped ? length_t(C::start(larger(dip_block, 1) - 1)) : length_t(C::SAMPLES);
    const length_t after = Triggered ? to_dip : room{given}.after();
    const bool calm = quiet<Triggered>();
    grade_t grade = Triggered ? WHOLE : NO_ROOM;  // in the first case the VAE finds the second pulse
    word_t chosen = BLOCKS;
    for (int each = NO_ROOM - 1; each > WHOLE; --each) {
#pragma HLS UNROLL
      const word_t needs = words[2 * each - 1];
      const bool clear = Triggered || room{given}.before() >= gap_t(needs >> 16);
      if (clear && after >= gap_t(needs)) {
        grade = each;
        chosen = words[2 * each];
      }
    }
    if (calm && after == C::SAMPLES) {
      grade = WHOLE;
      chosen = BLOCKS;
    }

    const mean_t before = rounded<WEIGHT_FRACTION>(level);
    mean_t baseline = before;
    if (!calm) baseline = baselines.read(constants.order.bank);
    if (calm && !Triggered) baselines.write(constants.order.bank, before);
    const bool as_it_is = grade == WHOLE || grade == NO_ROOM;
    tails.write(as_it_is ? tail::pack(first_mean, 0, 0) : tail::pack(baseline, before - baseline, rate));
    windows.write(window::pack(grade, words[SCALE], calm ? ap_uint<6>(1) : ap_uint<6>(chosen >> 7), chosen));
    widenings.write(chosen >> 16);
    grades.write(grade);
  }

#ifdef PG_NATIVE
  // The emulator takes a record's middle in a loop of its own.
  template <bool Triggered> long long middle(long long most, hls::stream<mean_t>& means, hls::stream<mean_t>& passed) {
    const int from = block.index, count = smaller(smaller(means.end - means.next, most), BLOCKS - 1 - from);
    if (from < RATES) return 0;
    for (int at = from; at < from + count; ++at) weigh<Triggered>(*passed.next++ = *means.next++, at);
    skip(block, count);
    return count;
  }
  template <class... Others>
  long long burst(long long most, hls::stream<mean_t>& means, hls::stream<room::beat_t>&, hls::stream<job::beat_t>&,
                  hls::stream<load_word_t>&, hls::stream<mean_t>& passed, Others&...) {
    return middle<false>(most, means, passed);
  }
  template <class... Others>
  long long burst(long long most, hls::stream<mean_t>& means, hls::stream<job::beat_t>&,
                  hls::stream<load_word_t>&, hls::stream<mean_t>& passed, Others&...) {
    return middle<true>(most, means, passed);
  }
#endif
};

}  // namespace tes
}  // namespace pg
#endif
