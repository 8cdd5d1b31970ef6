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
typedef ap_uint<16> gap_t;
typedef ap_uint<16> widening_t;  // four bits for each reason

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
  // With the 16 apart, the factor's register can lie in the DSP slice.
  return (apart(shifted * ap_uint<4>(gain)) + shl<4>(shifted)) >> 6;
}

// Up to two blocks of one channel: one before the next pulse, and one from the open record's pulse on.
// C: SPLIT, the first block of the second kind, which starts at the sample SPLIT_AT; shift(block), the
//    logarithm of its length; place(position), twice the sample's block, plus 1 if the sample ends it.
struct block_pair {
  typedef ap_int<64> beat_t;
  typedef ap_uint<6 + mean_t::width> half_t;
  static const int LAST = BLOCKS - 1;
  beat_t bits;

  template <class C> static half_t half(ap_uint<6> block, sum_t sum) {
#pragma HLS INLINE
    return concat(block, mean_t(rounded<1>(shl<MEAN_FRACTION + 1>(sum) >> ap_uint<4>(C::shift(block)))));
  }
  // The last block stands for none of the first kind, and block 0 for none of the second.
  template <class C>
  static beat_t of(channel_t channel, bool has_pre, ap_uint<6> pre_block, sum_t pre, bool has_post,
                   ap_uint<6> post_block, sum_t post) {
#pragma HLS INLINE
    const half_t before = has_pre ? half<C>(pre_block, pre) : half_t(LAST << mean_t::width);
    return concat(channel, concat(before, has_post ? half<C>(post_block, post) : half_t(0)));
  }
  channel_t channel() const { return bits >> (2 * half_t::width); }
  ap_uint<6> pre_block() const { return bits >> (half_t::width + mean_t::width); }
  mean_t pre_mean() const { return bits >> half_t::width; }
  ap_uint<6> post_block() const { return bits >> mean_t::width; }
  mean_t post_mean() const { return bits; }
  bool has_pre() const { return pre_block() != LAST; }
  bool has_post() const { return post_block() != 0; }
  bool closes() const { return post_block() == LAST; }
};

// What a record's neighbours leave it: the frames since the last pulse, and its samples before the next.
struct room {
  typedef ap_uint<gap_t::width + length_t::width> beat_t;
  beat_t bits;
  static beat_t pack(gap_t before, length_t after) {
#pragma HLS INLINE
    return concat(before, after);
  }
  gap_t before() const { return bits >> length_t::width; }
  length_t after() const { return bits; }
};

// What a pulse lies on. The rate is in halvings a record, with 8 bits of fraction.
struct tail {
  typedef ap_uint<mean_t::width + level_t::width + 16> beat_t;
  beat_t bits;
  static beat_t pack(mean_t baseline, level_t level, ap_uint<16> rate) {
#pragma HLS INLINE
    return concat(concat(baseline, level), rate);
  }
  mean_t baseline() const { return bits >> (level_t::width + 16); }
  level_t level() const { return bits >> 16; }
  ap_uint<16> rate() const { return bits; }
};

// The blocks that a grade can see. The fill's cubic is in the last of them over 2^scale codes.
struct window {
  typedef ap_uint<grade_t::width + 17> beat_t;
  beat_t bits;
  static beat_t pack(grade_t grade, ap_uint<4> scale, ap_uint<6> first, ap_uint<7> stop) {
#pragma HLS INLINE
    return concat(concat(grade, scale), concat(first, stop));
  }
  grade_t grade() const { return bits >> 17; }
  ap_uint<4> scale() const { return bits >> 13; }
  ap_uint<6> first() const { return bits >> 7; }
  ap_uint<7> stop() const { return bits; }
};

// What a short grade's own filter adds to the height. It is 0 for the other grades.
struct graded {
  typedef ap_uint<grade_t::width + measure_t::width> beat_t;
  beat_t bits;
  static beat_t pack(grade_t grade, measure_t height) {
#pragma HLS INLINE
    return concat(grade, height);
  }
  grade_t grade() const { return bits >> measure_t::width; }
  measure_t height() const { return bits; }
};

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
  typedef ap_uint<63> digitizer_t;
  typedef ap_uint<63> trigger_t;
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
  ap_uint<4> leak_shift() const { return digitizer >> 59; }
  // As the edge's level, from 8 bits and a shift.
  ap_uint<23> rebound() const { return ap_uint<23>(ap_uint<8>(trigger >> 51)) << ap_uint<4>(trigger >> 59); }
};

}  // namespace tes
}  // namespace pg
#endif
