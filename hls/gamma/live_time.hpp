// The weight that makes up for the pulses that pile-up has cost, as the rate changes.
//
// Every sample adds one to a debt of time. Every sample at which a pulse could have been measured
// pays off 2^-Shift of the debt, and that payment is the weight of a pulse measured then. So the
// weights of those samples add up to the time, whatever the rate does, and there is no division.
//
// A pulse's weight must not depend on the pulse itself. So the weight in use is from two ticks ago,
// and a tick is as long as the meter takes to judge a pulse.
#ifndef PG_GAMMA_LIVE_TIME_HPP
#define PG_GAMMA_LIVE_TIME_HPP
#include "beats.hpp"

namespace pg {

template <int Shift> struct live_time {
  static const int one = 1 << weight_fraction;
  static const int most_bits = 8;  // the weight stops growing at 2 to this power
  typedef ap_int<weight_fraction + most_bits + 2> own_weight_t;
  typedef ap_int<own_weight_t::width + Shift> debt_t;

  debt_t debt = one << Shift;
  own_weight_t next = one, weight = one, balance = 0;  // `balance` is one less the weight
  bool blind = false;                                  // the debt is at its limit

  void pass(bool counted, bool live, bool tick) {
#pragma HLS INLINE
    const own_weight_t owed = known<own_weight_t>(debt >> Shift);
    accumulate(debt, choose(live, balance, own_weight_t(counted & !blind ? one : 0)));
    if (tick) {
      weight = next;
      balance = known<own_weight_t>(one - next);
      next = owed;
      blind = owed >= one << most_bits;
    }
  }
  void restart() {
#pragma HLS INLINE
    debt = one << Shift;
    next = weight = one;
    balance = 0;
    blind = false;
  }
};

}  // namespace pg
#endif
