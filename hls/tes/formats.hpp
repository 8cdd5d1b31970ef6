// What the block network's kernels agree on: number formats, and the beats between them.
// No format depends on the weights. python/pulsegate/instruments/tes/weights.py has the same ones.
#ifndef PG_TES_FORMATS_HPP
#define PG_TES_FORMATS_HPP
#include "record.hpp"

namespace pg {
namespace tes {

const int BLOCKS = 64;
const int MEAN_FRACTION = 5;  // of means, latents, residuals and the results that are in codes
const int FEATURE_FRACTION = 16;
const int SHAPE_FRACTION = 21;
const int SEGMENTS = 12;
const int SETTING_WORDS = 3;

typedef ap_uint<10> channel_t;
typedef ap_int<64> word_t;  // of a load, and of the RAMs that hold weights
typedef ap_uint<27> sum_t;
typedef ap_uint<16 + MEAN_FRACTION> mean_t;
typedef ap_int<17 + MEAN_FRACTION> level_t;  // a mean less another, or less the drawn pulse
typedef ap_int<19 + MEAN_FRACTION> latent_t;
typedef ap_uint<17> pulse_size_t;
typedef ap_int<2 + FEATURE_FRACTION> feature_t;
typedef ap_int<3 + SHAPE_FRACTION> shape_t;
typedef ap_int<level_t::width + 8 + 6> answer_t;  // of a filter, with nothing rounded away
typedef ap_uint<4> segment_t;
typedef ap_uint<23> score_t;  // in sigmas, with 8 bits of fraction

enum { NO_REASON, SECOND_PULSE, TAIL, RISING_EDGE, OTHER };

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

// What a kernel with weights does next: it takes a channel's record, or its new weights.
struct job {
  typedef ap_uint<1 + channel_t::width> beat_t;
  beat_t bits;
  static beat_t pack(bool load, channel_t channel) {
#pragma HLS INLINE
    return concat(ap_uint<1>(load), channel);
  }
  bool load() const { return bits[channel_t::width]; }
  channel_t channel() const { return bits; }
};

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

// One beat a record for the verdict.
struct header {
  typedef ap_uint<47> note_t;  // an array's frame number, or else the threshold in force
  typedef ap_uint<AUTO + 1> own_flags_t;
  typedef ap_uint<63> beat_t;
  beat_t bits;
  static beat_t pack(own_flags_t flags, bool negative, channel_t channel, note_t note) {
#pragma HLS INLINE
    return concat(concat(flags, ap_uint<1>(negative)), concat(channel, note));
  }
  own_flags_t flags() const { return bits >> 58; }
  bool whole() const { return !bits[58 + TOO_SHORT] && !bits[58 + TOO_LONG]; }
  bool negative() const { return bits[57]; }
  channel_t channel() const { return bits >> note_t::width; }
  note_t note() const { return bits; }
};

// What a channel's constants say of a record.
struct limit {
  typedef ap_uint<22> beat_t;
  beat_t bits;
  static beat_t pack(bool unloaded, bool out_of_range, ap_uint<20> threshold) {
#pragma HLS INLINE
    return concat(concat(ap_uint<1>(unloaded), ap_uint<1>(out_of_range)), threshold);
  }
  bool unloaded() const { return bits[21]; }
  bool out_of_range() const { return bits[20]; }
  ap_uint<20> threshold() const { return bits; }
};

// The strongest answer of the filters.
struct finding {
  typedef ap_uint<3 + score_t::width> beat_t;
  beat_t bits;
  static beat_t pack(ap_uint<3> reason, score_t score) {
#pragma HLS INLINE
    return concat(reason, score);
  }
  ap_uint<3> reason() const { return bits >> score_t::width; }
  score_t score() const { return bits; }
};

// The last words of a load. The loader puts the channel in the upper half of the third.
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
