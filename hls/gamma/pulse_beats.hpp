// The beats that pass between the kernels of a design with filters.
#ifndef PG_GAMMA_PULSE_BEATS_HPP
#define PG_GAMMA_PULSE_BEATS_HPP
#include "../dsp/gap_filter.hpp"
#include "beats.hpp"

namespace pg {

typedef ap_uint<12> duration_t;  // in samples, held at its greatest value
typedef ap_uint<36> sample_time_t; // samples since reset; it wraps
typedef ap_uint<28> gain_t;      // channels a code
static const int gain_fraction = 22, position_fraction = 7, tally_fraction = 4;

// Why a pulse is not in the spectrum: a bit for each reason.
typedef ap_uint<6> reasons_t;
enum reason { clipped_bit, reset_bit, no_headroom_bit, close_before_bit, close_after_bit, long_bit };

// A measured segment, the end of a frame, or both.
struct pulse {
  typedef ap_uint<50> beat_t;
  height_t height;
  duration_t duration;  // 0 if there is no segment
  reasons_t reasons;
  bool last;  // of its frame

  beat_t pack() const {
#pragma HLS INLINE
    return concat(concat(ap_uint<1>(last), reasons), concat(duration, height));
  }
  static pulse unpack(beat_t beat) {
#pragma HLS INLINE
    const ap_uint<31> height = beat.range(30, 0);
    return {height_t(height), beat.range(42, 31), beat.range(48, 43), bool(beat[49])};
  }
};

// How busy the detector was just before a pulse.
struct traffic {
  typedef ap_uint<35> beat_t;
  static const int weight_fraction = 12, rate_fraction = 20;
  typedef ap_uint<16> weight_t;
  typedef ap_uint<19> rate_t;
  weight_t weight;  // live samples for each one on which a pulse would have been taken
  rate_t rate;      // the chance that a segment starts on such a sample

  beat_t pack() const {
#pragma HLS INLINE
    return concat(rate, weight);
  }
  static traffic unpack(beat_t beat) {
#pragma HLS INLINE
    return {beat.range(15, 0), beat.range(34, 16)};
  }
};

// What one pulse adds to the spectrum, and to the estimate of the pairs in it.
struct channel_tally {
  typedef ap_uint<49> beat_t;
  typedef ap_uint<14> channel_t;
  typedef ap_uint<10> weight_t;  // times 2^tally_fraction; 0 adds nothing
  channel_t channel, pair_channel;
  weight_t weight, pair_weight;
  bool last;  // of its frame

  beat_t pack() const {
#pragma HLS INLINE
    const ap_uint<21> rest = concat(ap_uint<1>(last), concat(pair_weight, weight));
    return concat(rest, concat(pair_channel, channel));
  }
  static channel_tally unpack(beat_t beat) {
#pragma HLS INLINE
    return {beat.range(13, 0), beat.range(27, 14), beat.range(37, 28), beat.range(47, 38),
            bool(beat[48])};
  }
};

}  // namespace pg
#endif
