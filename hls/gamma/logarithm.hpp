// Base-2 logarithm and exponential in fixed point, good to about 1 part in 10,000.
//
// Each looks up one of 64 chords across an octave and interpolates along it, at the cost of one
// multiplier. T holds the chords (`chords` in back_end.py makes it).
#ifndef PG_GAMMA_LOGARITHM_HPP
#define PG_GAMMA_LOGARITHM_HPP
#include "../base.hpp"

namespace pg {

static const int log_fraction = 16;
typedef ap_int<24> log_t;  // a base-2 logarithm, times 2^log_fraction
static const int log_of_nothing = -(1 << 23);

// A logarithm as a network's input code, rounded half up.
template <class Code, int Drop> Code log_code(log_t value) {
#pragma HLS INLINE
  static_assert(Drop > 0, "a network's input must be coarser than the logarithm");
  return saturate<Code>((value + (1 << (Drop - 1))) >> Drop);
}

// A network's output code as a logarithm.
template <int Fraction, class Code> log_t from_code(Code code) {
#pragma HLS INLINE
  return saturate<log_t>(shl<log_fraction>(code) >> Fraction);
}

// The logarithm of an integer; 0 gives 0, as 1 does.
template <class T, int W> log_t log2_of(ap_uint<W> value) {
#pragma HLS INLINE
  static const int width = W <= 32 ? 32 : 64;
  ap_uint<width> aligned = value;
  ap_uint<6> octave = width - 1;
  for (int shift = width / 2; shift > 0; shift /= 2) {
#pragma HLS UNROLL
    if ((aligned >> (width - shift)) == 0) {
      aligned = aligned << shift;
      octave = octave ^ shift;
    }
  }
  const ap_uint<6> chord = aligned.range(width - 2, width - 7);
  const ap_uint<10> along = aligned.range(width - 8, width - 17);
  const ap_uint<log_fraction + 1> within =
      T::log_start(chord) + ((T::log_rise(chord) * along + 512) >> 10);
  return shl<log_fraction>(octave) + within;
}

// 2^exponent, rounded to an integer and held to W bits.
template <class T, int W> ap_uint<W> exp2_of(log_t exponent) {
#pragma HLS INLINE
  static_assert(W <= 40, "the shifted mantissa must fit 64 bits");
  const ap_uint<6> chord = exponent.range(15, 10);
  const ap_uint<10> along = exponent.range(9, 0);
  const ap_uint<17> mantissa = T::exp_start(chord) + ((T::exp_rise(chord) * along) >> 10);
  const ap_int<8> octave = exponent >> log_fraction;
  const ap_uint<6> shift = octave + 1;  // keeps one bit below the point, to round on
  const ap_uint<W + 1> halves = (ap_uint<W + 17>(mantissa) << shift) >> 16;
  const ap_uint<W> rounded = saturate<ap_uint<W> >((halves + 1) >> 1), none = 0, most = -1;
  return octave < -1 ? none : octave >= W ? most : rounded;
}

}  // namespace pg
#endif
