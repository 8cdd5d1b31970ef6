// Beats of several values, side by side with the first in the low bits, and the two kernels that
// change how many a beat holds.
#ifndef PG_LAYER_BEATS_HPP
#define PG_LAYER_BEATS_HPP
#include "../base.hpp"

namespace pg {

template <class T, class Beat> T part(Beat beat, int at) {
#pragma HLS INLINE
  return T(beat >> at * T::width);
}
// The place must hold zeros.
template <class T, class Beat, class X> void set_part(Beat& beat, int at, X value) {
#pragma HLS INLINE
  const T code = known<T>(value);
  if (Beat::width == T::width) beat = code;
  else beat |= Beat(Beat(ap_uint<T::width>(code)) << at * T::width);
}

// Joins beats of in_t into one of out_t. A beat in a clock.
template <class in_t, class out_t> struct pack {
  ap_uint<out_t::width - in_t::width> held = 0;
  cycle<out_t::width / in_t::width> place;

  bool step(hls::stream<in_t>& in, hls::stream<out_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const out_t all = concat(in.read(), held);
    held = all >> in_t::width;
    if (place.advance()) out.write(all);
    return true;
  }
};

// Splits a beat of in_t into several of out_t. A beat out a clock.
template <class in_t, class out_t> struct unpack {
  static const int PARTS = in_t::width / out_t::width;
  out_t parts[1 << bits_for(PARTS - 1)] = {};
  cycle<PARTS> place;
  bool holding = false;

  bool step(hls::stream<in_t>& in, hls::stream<out_t>& out) {
#pragma HLS INLINE
    const bool sends = holding, takes = !in.empty() && (!holding || place.last());
    if (sends) {
      out.write(parts[place.index]);
      holding = !place.advance();
    }
    if (takes) {
      const in_t beat = in.read();
      for (int at = 0; at < PARTS; ++at) {
#pragma HLS UNROLL
        parts[at] = part<out_t>(beat, at);
      }
      holding = true;
    }
    return sends || takes;
  }
};

}  // namespace pg
#endif
