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
  height_t height;
  duration_t duration;  // 0 if there is no segment, and then only `last` has a meaning
  reasons_t reasons;
  bool last;  // of its frame
  status_t status;  // of that frame
  PG_BEAT(pulse, height, duration, reasons, last, status)
};

// When a segment starts, and how much later its constant-fraction time is.
struct timing {
  sample_time_t start;
  fine_time_t fine;
  PG_BEAT(timing, start, fine)
};

// A row of list mode. EVENT in list_mode.py names the fields of its two 64-bit halves.
struct event {
  typedef ap_int<position_t::width + 1> tail_t;
  timing time;
  position_t position;
  reasons_t reasons;
  tail_t tail;
  ap_uint<10> weight;
  bool over_range;
  PG_BEAT(event, time.start, position, reasons, time.fine, tail, weight, over_range)
};

// The settings that the kernels after the processor need, once a frame.
struct weighing {
  gain_t gain;
  bool hold_gain, corrected;
  PG_BEAT(weighing, gain, hold_gain, corrected)
};

// How busy the detector was just before a pulse.
struct rate_estimate {
  static const int weight_fraction = 12, rate_fraction = 20;
  typedef ap_uint<16> weight_t;
  typedef ap_uint<19> rate_t;
  weight_t weight;  // live samples for each one on which a pulse would have been taken
  rate_t rate;      // the chance that a segment starts on such a sample
  PG_BEAT(rate_estimate, weight, rate)
};

// Spectra that estimate the pile-up among the counted pulses. `small_pairs` hold a pulse near the
// threshold. The last two are of segments that were too long to count: real sums, as they merged.
enum term { pairs, triples, small_pairs, short_piled, long_piled, all_terms };
typedef ap_uint<10> noise_t;  // the variance of one count of a term, times 2^tally_fraction

// What one segment adds to the spectrum, and to one of the terms.
struct channel_tally {
  typedef ap_uint<14> channel_t;
  typedef ap_uint<10> weight_t;  // times 2^tally_fraction; 0 adds nothing
  channel_t channel, term_channel;
  weight_t weight, term_weight;
  ap_uint<3> kind;  // a `term`
  bool last;        // of its frame
  PG_BEAT(channel_tally, channel, term_channel, weight, term_weight, kind, last)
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
