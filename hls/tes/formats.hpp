// What the tagger's kernels agree on: number formats, and the beats between them.
// No format depends on the weights. python/pulsegate/instruments/tes/formats.py has the same ones.
#ifndef PG_TES_FORMATS_HPP
#define PG_TES_FORMATS_HPP
#include "../layers/jobs.hpp"
#include "record.hpp"

namespace pg {
namespace tes {

const int BLOCKS = 64;
const int MEAN_FRACTION = 5;  // of means, measures, residuals and the results that are in codes
const int FEATURE_FRACTION = 16;
const int SHAPE_FRACTION = 19;
const int TIMING_FRACTION = 21;
const int RECIPROCAL_FRACTION = 33;
const int HEIGHT_FILTERS = 8;
const int SEGMENTS = 14;
const int SETTING_WORDS = 3;

typedef ap_uint<27> sum_t;
typedef ap_uint<16 + MEAN_FRACTION> mean_t;
typedef ap_int<17 + MEAN_FRACTION> level_t;  // a mean less another, the baseline or the drawn pulse
typedef ap_int<19 + MEAN_FRACTION> measure_t;
typedef ap_uint<17> pulse_size_t;
typedef ap_uint<FEATURE_FRACTION> place_t;
typedef ap_int<2 + FEATURE_FRACTION> feature_t;
typedef ap_int<3 + SHAPE_FRACTION> shape_t;
typedef ap_int<3 + TIMING_FRACTION> timing_t;
typedef ap_uint<RECIPROCAL_FRACTION + 1> reciprocal_t;
typedef ap_uint<4> segment_t;
typedef ap_uint<8> gain_t;

// The outputs of the linear filters, in order. The height filters follow.
enum { SIZE, LAG, BASELINE, DELTA, MEASURES };

// x / 2^N, to the nearest.
template <int N, class X> ap_int<X::width + 2 - N> rounded(X x) {
#pragma HLS INLINE
  typedef ap_int<X::width + 2> wide;
  return known<ap_int<X::width + 2 - N> >(known<wide>(known<wide>(x) + wide((1LL << N) >> 1)) >> N);
}

// For the emulator's plain loops: so many advances, of which none starts over.
template <int N> void skip(cycle<N>& counter, int steps) {
  counter.index += steps;
  counter.at_end = counter.index == N - 1;
}

// A strength in sigmas, with 8 bits of fraction. A gain is (16 + its low four bits) / 2^(9 + its
// high four).
template <class X> ap_uint<23> in_sigmas(X strength, gain_t gain) {
#pragma HLS INLINE
  const ap_uint<24> shifted = saturate<ap_uint<24> >(strength >> ap_uint<4>(gain >> 4));
  return shifted * concat(ap_uint<1>(1), ap_uint<4>(gain)) >> 6;
}

// One block of one channel's record.
struct block_sum {
  typedef ap_uint<channel_t::width + 6 + sum_t::width> beat_t;
  beat_t bits;
  static beat_t pack(channel_t channel, ap_uint<6> block, sum_t sum) {
#pragma HLS INLINE
    return concat(concat(channel, block), sum);
  }
  channel_t channel() const { return bits >> (6 + sum_t::width); }
  ap_uint<6> block() const { return bits >> sum_t::width; }
  sum_t sum() const { return bits; }
};

// Adds a positive-going code to its block, and sends the block when it is full and `wanted`.
// C::place(position) is twice the sample's block, plus 1 if the sample ends it.
template <class C>
sum_t add_to_block(sum_t sum, code_t code, length_t position, channel_t channel, bool wanted,
                   hls::stream<block_sum::beat_t>& sums) {
#pragma HLS INLINE
  const ap_uint<7> place = C::place(position);
  const sum_t total = known<sum_t>(sum + code);
  if (place[0] && wanted) sums.write(block_sum::pack(channel, place >> 1, total));
  return place[0] ? sum_t(0) : total;
}

// What takes a record's levels to a pulse of size 1.
struct scaling {
  typedef ap_uint<1 + reciprocal_t::width + measure_t::width> beat_t;
  beat_t bits;
  static beat_t pack(bool judged, reciprocal_t reciprocal, measure_t baseline) {
#pragma HLS INLINE
    return concat(concat(ap_uint<1>(judged), reciprocal), baseline);
  }
  bool judged() const { return bits[beat_t::width - 1]; }
  reciprocal_t reciprocal() const { return bits >> measure_t::width; }
  measure_t baseline() const { return bits; }
};

// What the tests that need no shape allow: a share of the pulse's top, and the gain of the rest.
struct ripple {
  typedef ap_uint<16> beat_t;
  beat_t bits;
  ap_uint<8> share() const { return bits >> 8; }  // over 512
  gain_t gain() const { return bits; }
};

// The first words of a load.
struct channel_settings {
  typedef ap_uint<59> digitizer_t;
  typedef ap_uint<51> trigger_t;
  typedef ap_uint<24> frames_t;
  digitizer_t digitizer;
  trigger_t trigger;
  frames_t auto_frames;  // 0 for no auto trigger

  code_t low_rail() const { return digitizer; }
  code_t high_rail() const { return digitizer >> 16; }
  code_t flat_span() const { return digitizer >> 32; }
  bool negative() const { return digitizer[48]; }
  bool on_edge() const { return digitizer[49]; }
  bool on_level() const { return digitizer[50]; }
  ap_uint<4> fast_shift() const { return digitizer >> 51; }
  ap_uint<4> slow_shift() const { return digitizer >> 55; }
  ap_uint<20> edge_level() const { return trigger; }  // with 4 bits of fraction
  code_t level() const { return trigger >> 20; }
  length_t delay() const { return trigger >> 36; }
};

}  // namespace tes
}  // namespace pg
#endif
