// The beats that pass between the kernels from the pulse processor on.
#ifndef PG_GAMMA_PULSE_BEATS_HPP
#define PG_GAMMA_PULSE_BEATS_HPP
#include "../dsp/constant_fraction.hpp"
#include "../dsp/gap_filter.hpp"
#include "beats.hpp"

namespace pg {

typedef ap_uint<12> duration_t;  // in samples, held at its greatest value
typedef ap_uint<36> sample_time_t; // samples since reset; it wraps
typedef ap_uint<28> gain_t;      // channels a code
static const int gain_fraction = 22, position_fraction = 7, tally_fraction = 4;
typedef ap_uint<15 + position_fraction> position_t; // a channel, with its fraction

// Why a pulse is not in the spectrum: a bit for each reason.
typedef ap_uint<6> reasons_t;
enum reason { clipped_bit, reset_bit, no_headroom_bit, close_before_bit, close_after_bit, long_bit };

// A measured segment, the end of a frame, or both.
struct pulse {
  typedef ap_uint<60> beat_t;
  height_t height;
  duration_t duration;  // 0 if there is no segment, and then only `last` has a meaning
  reasons_t reasons;
  bool last;  // of its frame
  status_t status;  // of that frame

  beat_t pack() const {
#pragma HLS INLINE
    return concat(concat(concat(status, ap_uint<1>(last)), reasons), concat(duration, height));
  }
  static pulse unpack(beat_t beat) {
#pragma HLS INLINE
    const ap_uint<31> height = beat.range(30, 0);
    return {height_t(height), beat.range(42, 31), beat.range(48, 43), bool(beat[49]), beat.range(59, 50)};
  }
};

// When a segment starts, and how much later its constant-fraction time is.
struct timing {
  typedef ap_uint<51> beat_t;
  sample_time_t start;
  fine_time_t fine;

  beat_t pack() const {
#pragma HLS INLINE
    return concat(fine, start);
  }
  static timing unpack(beat_t beat) {
#pragma HLS INLINE
    return {beat.range(35, 0), beat.range(50, 36)};
  }
};

// A row of list mode. EVENT in list_mode.py names the fields of its two 64-bit halves.
struct event {
  typedef ap_uint<113> beat_t;
  typedef ap_int<position_t::width + 1> tail_t;
  timing time;
  position_t position;
  reasons_t reasons;
  tail_t tail;
  ap_uint<10> weight;
  bool over_range;

  beat_t pack() const {
#pragma HLS INLINE
    const ap_uint<49> high = concat(concat(ap_uint<1>(over_range), weight), concat(tail, time.fine));
    return concat(high, concat(concat(reasons, position), time.start));
  }
};

// The settings that the kernels after the processor need, once a frame.
struct weighing {
  typedef ap_uint<30> beat_t;
  gain_t gain;
  bool hold_gain, corrected;

  beat_t pack() const {
#pragma HLS INLINE
    return concat(concat(ap_uint<1>(corrected), ap_uint<1>(hold_gain)), gain);
  }
  static weighing unpack(beat_t beat) {
#pragma HLS INLINE
    return {beat.range(27, 0), bool(beat[28]), bool(beat[29])};
  }
};

// How busy the detector was just before a pulse.
struct rate_estimate {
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
  static rate_estimate unpack(beat_t beat) {
#pragma HLS INLINE
    return {beat.range(15, 0), beat.range(34, 16)};
  }
};

// Spectra that estimate the pile-up among the counted pulses. `small_pairs` hold a pulse near the
// threshold. The last two are of segments that were too long to count: real sums, as they merged.
enum term { pairs, triples, small_pairs, short_piled, long_piled, all_terms };
typedef ap_uint<10> noise_t;  // the variance of one count of a term, times 2^tally_fraction

// What one segment adds to the spectrum, and to one of the terms.
struct channel_tally {
  typedef ap_uint<52> beat_t;
  typedef ap_uint<14> channel_t;
  typedef ap_uint<10> weight_t;  // times 2^tally_fraction; 0 adds nothing
  channel_t channel, term_channel;
  weight_t weight, term_weight;
  ap_uint<3> kind;  // a `term`
  bool last;        // of its frame

  beat_t pack() const {
#pragma HLS INLINE
    return concat(concat(concat(ap_uint<1>(last), kind), concat(term_weight, weight)), concat(term_channel, channel));
  }
  static channel_tally unpack(beat_t beat) {
#pragma HLS INLINE
    return {beat.range(13, 0), beat.range(27, 14), beat.range(37, 28), beat.range(47, 38),
            beat.range(50, 48), bool(beat[51])};
  }
};

// What a frame's tallies leave in a channel, all times 2^tally_fraction.
template <int Terms> struct channel_sums {
  typedef ap_uint<16 + tally_fraction> weights_t;
  typedef ap_uint<18 + tally_fraction> squares_t;
  typedef ap_uint<14 + tally_fraction> term_t;
  static const int lone_bits = weights_t::width + squares_t::width;
  typedef ap_uint<lone_bits + Terms * term_t::width> beat_t;
  weights_t weights;
  squares_t squares;  // of the weights
  term_t terms[Terms];

  // A single term is the pairs less the triples. The top quarter of its range is below zero.
  ap_int<term_t::width + 1> net_pairs() const {
#pragma HLS INLINE
    return concat(ap_uint<1>(terms[0] >> (term_t::width - 2) == 3), terms[0]);
  }
  beat_t pack() const {
#pragma HLS INLINE
    beat_t beat = concat(squares, weights);
    for (int k = 0; k < Terms; ++k) {
#pragma HLS UNROLL
      beat |= beat_t(beat_t(terms[k]) << (lone_bits + k * term_t::width));
    }
    return beat;
  }
  static channel_sums unpack(beat_t beat) {
#pragma HLS INLINE
    channel_sums sums = {beat, beat >> weights_t::width, {}};
    for (int k = 0; k < Terms; ++k) {
#pragma HLS UNROLL
      sums.terms[k] = beat >> (lone_bits + k * term_t::width);
    }
    return sums;
  }
};

}  // namespace pg
#endif
