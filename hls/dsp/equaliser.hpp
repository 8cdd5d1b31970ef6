// Cancels what one pole-zero leaves of a pulse: further time constants, overshoot and ringing.
//
//   y[n] = 2^Boost x[n] + the sum over the sections of gain s[n]
//   s[n] = x[n - delay] + ... + x[n - delay - length + 1]  +  (1 - 2^-memory) s[n - length]
//
// With a memory of 0 a section is a moving sum, and with a length of 1 too it is one tap of an FIR
// filter. With a memory it is an exponential of about length x 2^memory samples, in steps. Its loop
// has no multiplier and is `length` samples long, so it closes at any number of samples a clock.
//
// A section's config holds delay, length, memory, and its gain as `mantissa` / 2^`exponent`.
//
// In:   a current from `pole_zero`.
// Out:  a current, held to a quarter of its range.
// Rate: N samples a clock.
// Cost: for each section two multipliers a lane, and delays of `delay` and twice `length` samples.
#ifndef PG_DSP_EQUALISER_HPP
#define PG_DSP_EQUALISER_HPP
#include "delay.hpp"

namespace pg {

static const int charge_fraction = 8;
// A running sum of the current. It wraps; only its differences are used.
typedef ap_int<24 + charge_fraction> charge_t;

template <int Length, int Memory, int N> struct leaky_comb {
  static const int beats = Length / N;
  static_assert(Length % block_samples == 0, "a section with a memory is whole blocks long");
  lane_ram<charge_t, N, beats, beats - 1> ring;
  cycle<beats> place;
  bool filled = false;

  lanes<charge_t, N> filter(const lanes<charge_t, N>& x) {
#pragma HLS INLINE
    const lanes<charge_t, N> stored = ring.read(place.index);
    const lanes<charge_t, N> old = filled ? stored : zeros<charge_t, N>();
    const lanes<charge_t, N> y = wrap<charge_t>(x + old - (old >> Memory));
    ring.write(place.index, y);
    filled |= place.advance();
    return y;
  }
};
template <int Length, int N> struct leaky_comb<Length, 0, N> {
  lanes<charge_t, N> filter(const lanes<charge_t, N>& x) {
#pragma HLS INLINE
    return x;
  }
};

typedef ap_int<52> equalised_t;  // in the units of current_t

template <int N, class... Sections> struct section_sum {
  lanes<equalised_t, N> filter(const lanes<charge_t, N>&) {
#pragma HLS INLINE
    return zeros<equalised_t, N>();
  }
};
template <int N, class S, class... Others> struct section_sum<N, S, Others...> {
  static const int excess = S::exponent + charge_fraction - current_fraction;
  static_assert(excess >= -2, "a section's gain is under 2^11");
  delay<charge_t, S::delay, N> entering;
  delay<charge_t, S::length, N> leaving;
  leaky_comb<S::length, S::memory, N> comb;
  section_sum<N, Others...> others;

  lanes<equalised_t, N> filter(const lanes<charge_t, N>& charge) {
#pragma HLS INLINE
    const lanes<charge_t, N> late = entering.filter(charge);
    const lanes<charge_t, N> sum = comb.filter(wrap<charge_t>(late - leaving.filter(late)));
    const lanes<equalised_t, N> term = known<equalised_t>(sum * ap_int<18>(S::mantissa));
    const lanes<equalised_t, N> scaled = excess < 0 ? term << larger(0, -excess) : term >> larger(0, excess);
    return known<equalised_t>(scaled + others.filter(charge));
  }
};

template <int N, int Boost, class... Sections> struct equaliser {
  static const int coarser = current_fraction - charge_fraction;
  running_sum<charge_t, N> charge;
  section_sum<N, Sections...> sections;

  lanes<current_t, N> filter(const lanes<current_t, N>& x) {
#pragma HLS INLINE
    const auto rounded = known<ap_int<current_t::width - coarser> >((x + ap_uint<coarser>(1 << (coarser - 1))) >> coarser);
    const lanes<equalised_t, N> y =
        known<equalised_t>((known<equalised_t>(x) << Boost) + sections.filter(charge.filter(rounded)));
    const equalised_t high = 1LL << (current_t::width - 3), low = -(1LL << (current_t::width - 3));
    const lanes<equalised_t, N> raised = choose<equalised_t, N>(y < low, spread<N>(low), y);
    return known<current_t>(choose<equalised_t, N>(y > high, spread<N>(high), raised));
  }
};
template <int N> struct equaliser<N, 0> {
  lanes<current_t, N> filter(const lanes<current_t, N>& x) {
#pragma HLS INLINE
    return x;
  }
};

}  // namespace pg
#endif
