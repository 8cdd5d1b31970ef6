// Follows the ratio of two running sums, with no division:
//
//   value += (numerator x 2^fraction - value x denominator) / 2^shift
//
// So the sum of value x denominator equals that of the numerator, but for what the value has moved,
// and it forgets the past as the denominator's sum reaches 2^shift. The sums are taken over blocks
// of samples, and a block's terms reach the value one block after its end. A value that would leave
// its range stays where it is.
//
// C holds the types numerator_t and denominator_t of a block's sums, and value_t; and the integers
// fraction, shift, first (the value after a reset), lowest and highest.
//
// Rate: a beat of N samples a clock.
// Cost: a multiplier, or two if value_t has over 17 bits.
#ifndef PG_DSP_RUNNING_RATIO_HPP
#define PG_DSP_RUNNING_RATIO_HPP
#include "lanes.hpp"

namespace pg {

template <class C, int N> struct running_ratio {
  static const int beats = block_samples / N;
  static_assert(block_samples % N == 0 && (beats >= 4 || !in_hardware),
                "a filter takes 1, 2, 4 or 8 samples a clock");
  typedef typename C::numerator_t numerator_t;
  typedef typename C::denominator_t denominator_t;
  typedef typename C::value_t value_t;
  // The value is multiplied in two parts, so that no adder follows a multiplier in one clock.
  static const int low_bits = smaller(17, value_t::width), high_bits = value_t::width - low_bits;
  static const int product_bits = value_t::width + denominator_t::width + 1;
  static const bool adds_apart = high_bits > 0 && beats > 4;  // the parts, in a clock of their own
  static const int operations = 3 + adds_apart;
  typedef ap_int<product_bits> product_t;
  typedef ap_int<larger(numerator_t::width + C::fraction + 1, product_bits) + 1> error_t;
  typedef ap_int<larger(value_t::width + C::shift, error_t::width) + 2> state_t;

  cycle<beats> beat;
  ap_uint<operations> phase = 1;  // a bit for each of a block's first beats
  numerator_t numerator = 0, last_numerator = 0;
  denominator_t denominator = 0, last_denominator = 0;
  value_t value = C::first, last_value = C::first;
  ap_int<low_bits + denominator_t::width + 1> low_product = 0;
  ap_int<high_bits + denominator_t::width + 1> high_product = 0;
  product_t product = 0;
  error_t error = 0;
  state_t state = C::first * (1LL << C::shift);
  bool too_low = false, too_high = false;

  // Takes one beat's terms, and returns the value that holds for that beat.
  template <class A, class B> value_t filter(A more_numerator, B more_denominator) {
#pragma HLS INLINE
    const value_t present = value;
    const bool ends = beat.advance();
    if (in_hardware) {  // one operation a clock, the last first so that each reads registers
      const state_t before = state;
      // With four beats a block, the state is too new for the verdict of the last clock.
      if (ends) publish(beats > 4 ? !too_low && !too_high : !below(before) && !above(before));
      if (phase[operations - 1]) integrate();
      judge(before);
      if (!adds_apart) add();
      subtract();
      if (adds_apart) add();
      multiply();
      phase = concat(ap_uint<operations - 1>(phase), ap_uint<1>(ends));
    } else if (ends) {
      multiply();
      add();
      subtract();
      integrate();
      judge(state);
      publish(!too_low && !too_high);
    }
    numerator = known<numerator_t>(numerator + apart(more_numerator));
    denominator = known<denominator_t>(denominator + apart(more_denominator));
    if (ends) {
      last_numerator = numerator;
      last_denominator = denominator;
      last_value = present;
      numerator = 0;
      denominator = 0;
    }
    return present;
  }

  void multiply() {
#pragma HLS INLINE
    const ap_int<high_bits + 1> high = last_value >> low_bits;
    low_product = ap_uint<low_bits>(last_value) * last_denominator;
    high_product = high * last_denominator;
  }
  void add() {
#pragma HLS INLINE
    product = known<product_t>(low_product + shl<low_bits>(high_product));
  }
  void subtract() {
#pragma HLS INLINE
    error = known<error_t>(shl<C::fraction>(last_numerator) - product);
  }
  void integrate() {
#pragma HLS INLINE
    if (error < 0 ? !too_low : !too_high) state = known<state_t>(state + error);
  }
  static bool below(state_t x) {
#pragma HLS INLINE
    return (x >> C::shift) < C::lowest;
  }
  static bool above(state_t x) {
#pragma HLS INLINE
    return (x >> C::shift) > C::highest;
  }
  void judge(state_t x) {
#pragma HLS INLINE
    too_low = below(x);
    too_high = above(x);
  }
  void publish(bool in_range) {
#pragma HLS INLINE
    if (in_range) value = known<value_t>(state >> C::shift);
  }
};

}  // namespace pg
#endif
