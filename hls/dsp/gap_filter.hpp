// An energy filter that lengthens to the gap on each side of a pulse.
//
// It sums the current into a staircase, and takes a pulse's height as the staircase's mean over the
// gap after it, less its mean over the gap before. Each mean is of the C::longest samples nearest
// to the pulse, or of the whole gap if that is shorter. With room on both sides this is a trapezoid
// that rises for C::longest samples. A gap begins C::overlap samples before a busy run ends, since
// the filter that finds a pulse answers for longer than the pulse lasts.
//
// C also holds the table `reciprocal`, which is 2^reciprocal_fraction / n for n up to C::longest.
//
// In:   a current a beat, and 1 if it is busy. No busy run may be shorter than N samples.
// Out:  a height for each busy run, in codes times 2^height_fraction and held to height_t's range,
//       as soon as its second mean is complete.
// Rate: a beat a clock; `filter` takes N samples.
// Cost: up to eight multipliers, the table, and a delay of C::longest samples of 32 bits.
#ifndef PG_DSP_GAP_FILTER_HPP
#define PG_DSP_GAP_FILTER_HPP
#include "delay.hpp"

namespace pg {

static const int height_fraction = 10, reciprocal_fraction = 22;
typedef ap_int<21 + height_fraction> height_t;

template <class C, int N = 1> struct gap_filter {
  static_assert(C::overlap + N <= C::longest, "`longest` must exceed `overlap` by a beat or more");
  // The staircase and its sum wrap. Only differences within C::longest samples are ever used.
  static const int stair_fraction = 4;
  typedef ap_int<32> stair_t;
  typedef ap_int<stair_t::width + height_fraction - stair_fraction> mean_t;
  typedef ap_uint<bits_for(C::longest + 2 * N)> length_t;

  struct result {
    bool present;
    height_t height;
    length_t after;  // the samples in the second mean
    mean_t before;   // the first mean
  };
  // Lane l holds what came before sample l.
  struct integrals {
    lanes<stair_t, N> stair, area;
  };

  running_sum<ap_int<stair_t::width + current_fraction - stair_fraction>, N> charge;
  delay<stair_t, 1, N> earlier;
  running_sum<stair_t, N> area;
  delay<stair_t, C::overlap, N> near;
  delay<stair_t, C::longest, N> far;
  flag_delay<N> was_busy;
  bool waiting = false;  // for the mean after a pulse
  length_t gap = 0;      // its samples before lane 0
  stair_t area_at_gap = 0;
  mean_t before = 0;

  result filter(const lanes<current_t, N>& current, flags<N> busy) {
#pragma HLS INLINE
    return measure(integrate(current), busy);
  }

  integrals integrate(const lanes<current_t, N>& current) {
#pragma HLS INLINE
    const auto charges = charge.filter(current) >> (current_fraction - stair_fraction);
    const lanes<stair_t, N> stair = earlier.filter(known<stair_t>(charges));
    return {stair, area.filter(stair)};
  }

  result measure(const integrals& sums, flags<N> busy) {
#pragma HLS INLINE
    const lanes<stair_t, N> stair = sums.stair, areas = sums.area;
    const lanes<stair_t, N> near_areas = near.filter(areas), far_areas = far.filter(areas);

    // No run is shorter than a beat, so a beat has at most one edge of each kind, the end first.
    const flags<N> busy_before = was_busy.filter(busy);
    const flags<N> ending = busy_before & ~busy, beginning = busy & ~busy_before;
    const length_t so_far = gap;
    gap += N;
    if (ending == 0 && beginning == 0 && !(waiting && so_far > C::longest - N)) return {false, 0, 0, 0};

    const bool ends = ending != 0, begins = beginning != 0;
    const lane_t<N> end = lane_of<N>(ending), begin = lane_of<N>(beginning), full = C::longest - so_far;
    const bool fills = waiting && so_far > C::longest - N && (!begins || full <= begin);
    const bool cut_short = begins && (ends || (waiting && !fills));
    const length_t length = ends ? length_t(C::overlap + begin - end) : length_t(so_far + begin);
    if (ends) {
      area_at_gap = near_areas.select(end);
      gap = C::overlap + N - end;
    }
    waiting = ends && !begins;

    mean_t after = 0;
    if (begins || (N == 1 && fills)) {  // with one lane the two means are the same
      const stair_t from = cut_short ? area_at_gap : far_areas.select(begin);
      const length_t samples = cut_short ? length : length_t(C::longest);
      after = mean(areas.select(begin) - from, samples, stair.select(begin));
    }
    const mean_t next_before = begins ? after : before;
    if (N > 1 && fills)
      after = mean(areas.select(full) - far_areas.select(full), C::longest, stair.select(full));
    const height_t height = saturate<height_t>(mean_t(after - before));
    const result found = {fills || cut_short, height, fills ? length_t(C::longest) : length, before};
    before = next_before;
    return found;
  }

  // Taken about the last value, which makes the wrapped sum small and the division's error with it.
  static mean_t mean(stair_t sum, length_t samples, stair_t last) {
#pragma HLS INLINE
    const int finer = height_fraction - stair_fraction;
    const stair_t excess = sum - samples * last;
    return shl<finer>(last) + ((excess * C::reciprocal(samples)) >> (reciprocal_fraction - finer));
  }

  bool step(hls::stream<current_t>& in, hls::stream<ap_uint<1> >& busy, hls::stream<height_t>& out) {
#pragma HLS INLINE
    if (in.empty() || busy.empty()) return false;
    const result found = filter(spread<1>(in.read()), busy.read());
    if (found.present) out.write(found.height);
    return true;
  }
};

}  // namespace pg
#endif
