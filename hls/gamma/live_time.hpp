// The weight that makes up for the pulses that pile-up has cost, as the rate changes.
//
// Every sample adds one to a debt of time. Every sample at which a pulse could have been measured
// pays off 2^-Shift of the debt, and that payment is the weight of a pulse measured then. So the
// weights of those samples add up to the time, whatever the rate does, and there is no division.
//
// The accounts are settled once in `Tick` samples, and a tick late. So a weight does not depend on
// the pulse that it is given to, and the multiplier has a clock of its own.
#ifndef PG_GAMMA_LIVE_TIME_HPP
#define PG_GAMMA_LIVE_TIME_HPP
#include "beats.hpp"

namespace pg {

template <int Shift, int Tick> struct live_time {
  static_assert(8 * Tick <= (1 << Shift), "a debt that is paid off this late would swing");
  static const int most_bits = 8;  // the weight stops growing at 2 to this power
  typedef ap_uint<weight_fraction + most_bits + 1> own_weight_t;
  typedef ap_uint<own_weight_t::width + Shift> debt_t;
  typedef ap_uint<bits_for(Tick)> samples_t;
  static const int least_debt = 1 << (weight_fraction + Shift);

  debt_t debt = least_debt;
  samples_t owed = 0;
  ap_uint<own_weight_t::width + samples_t::width> paid = 0;
  bool has_paid = false;  // clearing `paid` itself would put a gate behind its multiplier

  own_weight_t weight() const {
#pragma HLS INLINE
    return known<own_weight_t>(debt >> Shift);
  }
  // The debt is at its limit.
  bool blind() const {
#pragma HLS INLINE
    return weight()[own_weight_t::width - 1];
  }
  void tick(samples_t counted, samples_t live) {
#pragma HLS INLINE
    const debt_t payment = paid & apart(debt_t(has_paid ? -1 : 0));
    const debt_t next = plus_less(debt, shl<weight_fraction>(owed), payment);
    owed = blind() ? samples_t(0) : counted;
    paid = live * weight();
    has_paid = true;
    debt = next;
  }
  void restart() {
#pragma HLS INLINE
    debt = least_debt;
    owed = 0;
    has_paid = false;
  }

  // a + b - c. Hardware saves the first carries, so that only one chain of them is in the loop.
  static debt_t plus_less(debt_t a, debt_t b, debt_t c) {
#pragma HLS INLINE
    if (!in_hardware) return known<debt_t>(a + b - c);
    const debt_t sums = a ^ b ^ ~c, carries = (a & b) | ((a | b) & ~c);
    return apart(sums) + apart(debt_t(concat(carries, ap_uint<1>(1))));
  }
};

}  // namespace pg
#endif
