// Follows one line as the detector's gain drifts, and says what gain puts it back in its place.
//
// A pulse within C::line_reach of the line's centre pulls the centre three steps towards itself, and
// one within twice that pushes it a step away, so that a sloping continuum has no net pull. A step is
// 2^-C::drift_shift of the line's height C::line. The drift is followed as far as a sixteenth.
//
// A sudden step takes the line out of reach. So it is also lost if C::batch_pulses pulses, of which
// about 128 should be its own, have fewer than 16 more inside its window than around it.
//
// Rate: a pulse a clock.
// Cost: five multipliers.
// C:    line, line_reach, drift_shift, batch_pulses.
#ifndef PG_GAMMA_GAIN_STABILISER_HPP
#define PG_GAMMA_GAIN_STABILISER_HPP
#include "pulse_beats.hpp"

namespace pg {

template <class C> struct gain_stabiliser {
  static const int fraction = 24, finer = 12;
  static_assert(C::drift_shift >= 8 && C::drift_shift <= fraction,
                "a step is 2^-8 to 2^-24 of the line");
  static const int most = 1 << (C::drift_shift - 4);
  static const long long origin = (long long)C::line << finer, stride = origin >> C::drift_shift;

  ap_int<height_t::width + finer> centre = origin;
  ap_int<C::drift_shift - 2> steps = 0;
  // Of the pulse before, and of the one before that, which shortens the feedback path.
  ap_int<height_t::width + 1> distance = 2 * C::line_reach;
  ap_int<3> vote = 0;
  bool too_low = false, too_high = false;
  count_t inside = 0, beside = 0;
  cycle<C::batch_pulses> batch;
  ap_int<bits_for(C::batch_pulses + 16) + 1> surplus = -16;
  bool missing = false, was_missing = false;  // in the last batch, and in any that touched this frame

  bool lost() const {
#pragma HLS INLINE
    return too_low || too_high || was_missing;
  }
  void new_frame() {
#pragma HLS INLINE
    inside = beside = 0;
    was_missing = missing;
  }

  void follow(height_t height) {
#pragma HLS INLINE
    const bool near = distance < C::line_reach && distance >= -C::line_reach;
    const bool around = distance < 2 * C::line_reach && distance >= -2 * C::line_reach;
    const bool is_inside = vote == 3 || vote == -3, is_beside = vote == 1 || vote == -1;
    const ap_int<3> taken = (vote < 0 ? too_low : too_high) ? ap_int<3>(0) : vote;
    too_low = steps <= -most;
    too_high = steps >= most;
    steps += taken;
    const bool under = distance < 0;
    distance = height - (centre >> finer);
    const long long pull = taken == 3 || taken == -3 ? 3 * stride : taken != 0 ? +stride : 0;
    centre += taken < 0 ? -pull : pull;
    vote = !around ? 0 : under ? (near ? -3 : 1) : (near ? 3 : -1);
    inside += is_inside;
    beside += is_beside;
    if (batch.advance()) {
      missing = surplus < 0;
      was_missing = was_missing || missing;
      surplus = -16;
    } else {
      surplus += is_inside - is_beside;
    }
  }

  // gain / (1 + drift), to second order.
  gain_t corrected(gain_t gain) const {
#pragma HLS INLINE
    const auto drift = shl<fraction - C::drift_shift>(steps);
    const ap_int<fraction - 1> loss = drift - ((drift * drift) >> fraction);
    return saturate<gain_t>(gain - ((gain * loss) >> fraction));
  }
};

}  // namespace pg
#endif
