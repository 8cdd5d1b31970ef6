// Follows the ratio of two running sums, with no division:
//
//   value += (numerator x 2^Fraction - value x denominator) / 2^Shift
//
// So the sum of value x denominator equals that of the numerator, but for what the value has moved,
// and it forgets the past as the denominator's sum reaches 2^Shift. The sums are taken over blocks
// of samples, and a block's terms reach the value one block after its end.
//
// C holds the types numerator_t and denominator_t of a block's sums, and value_t; and the integers
// fraction, shift, first (the value after a reset), lowest and highest.
//
// Rate: a beat of N samples a clock.
// Cost: a multiplier of value_t by denominator_t.
#ifndef PG_DSP_RUNNING_RATIO_HPP
#define PG_DSP_RUNNING_RATIO_HPP
#include "lanes.hpp"

namespace pg {

template <class C, int N> struct running_ratio {
  static const int beats = block_samples / N;
  static_assert(block_samples % N == 0 && beats >= 4, "a filter takes 1, 2 or 4 samples a beat");
  typedef typename C::numerator_t numerator_t;
  typedef typename C::denominator_t denominator_t;
  typedef typename C::value_t value_t;
  static const int product_bits = value_t::width + denominator_t::width + 1;
  typedef ap_int<larger(numerator_t::width + C::fraction + 1, product_bits) + 1> error_t;
  typedef ap_int<larger(value_t::width + C::shift, error_t::width) + 2> state_t;

  ap_uint<bits_for(beats - 1)> beat = 0;
  numerator_t numerator = 0, last_numerator = 0;
  denominator_t denominator = 0, last_denominator = 0;
  value_t value = C::first, last_value = C::first;
  ap_int<product_bits> product = 0;
  error_t error = 0;
  state_t state = C::first * (1LL << C::shift);
  bool at_lowest = false, at_highest = false;

  // Takes one beat's terms, and returns the value that holds for that beat.
  template <class A, class B> value_t filter(A more_numerator, B more_denominator) {
#pragma HLS INLINE
    const value_t present = value;
    numerator = known<numerator_t>(numerator + more_numerator);
    denominator = known<denominator_t>(denominator + more_denominator);
    // One operation a beat, which keeps the feedback paths short.
    if (beat == beats - 1) {
      const state_t unbounded = state >> C::shift;
      value = clamp<value_t, C::lowest, C::highest>(unbounded);
      at_lowest = unbounded < C::lowest;
      at_highest = unbounded > C::highest;
      last_numerator = numerator;
      last_denominator = denominator;
      last_value = present;
      numerator = 0;
      denominator = 0;
    } else if (beat == 2) {
      if (error < 0 ? !at_lowest : !at_highest) state += error;
    } else if (beat == 1) {
      error = shl<C::fraction>(last_numerator) - product;
    } else if (beat == 0) {
      product = last_value * last_denominator;
    }
    ++beat;
    return present;
  }
};

}  // namespace pg
#endif
