// What the network adds to the measured spectrum: its own, less its own as the analyser would blur it.
//
// That sums to zero over any region a few line widths wide. So the network gives lines their shape
// and their place, and cannot change their areas. The blur is the response, and then the spread of
// the pulses' shapes, which grows with their energy.
//
// In:   a frame's response, a count for each of C::response_bins; the frame checker's trust; then the
//       network's shares.
// Out:  that difference for each bin, times the trust. Below C::first_bin, where the analyser misses
//       pulses, the share.
// Rate: a clock for each beat in, 19 for each of the response's bins, and C::response_bins for
//       each beat out.
// Cost: three multipliers and a RAM of shares.
// C:    response_bins, a power of two; first_bin; spread, half the variance that the shapes add at
//       bin 1, times 2^spread_fraction.
#ifndef PG_GAMMA_PEAK_SHAPE_CORRECTOR_HPP
#define PG_GAMMA_PEAK_SHAPE_CORRECTOR_HPP
#include "beats.hpp"

namespace pg {

template <class C> struct peak_shape_corrector {
  static const int taps = C::response_bins;
  static const int tap_fraction = 16, spread_fraction = 28;
  typedef ap_uint<30> windows_t;
  typedef ap_uint<tap_fraction + 1> tap_t;
  typedef ap_uint<bits_for(C::spread * 1025LL * 1025)> spread_t;

  ram<windows_t, taps> response;
  ram<tap_t, taps> weights;
  ram<share_t, spectrum_bins> shares;
  cycle<taps> tap;
  cycle<tap_fraction + 2> digit;
  cycle<spectrum_bins> stored;
  cycle<spectrum_bins + 1> bin;  // one ahead of the beats out, which need both their neighbours
  bool counting = true, fetching = false, dividing = false, asking = false, storing = false;
  bool first = true;  // `bin` is at 0
  trust_t trust = 0;
  windows_t windows = 0;
  ap_uint<windows_t::width + 1> rest = 0;
  tap_t quotient = 0;
  ap_int<share_t::width + tap_fraction + 1> blurred = 0;
  share_t own = 0, last_own = 0, last_blurred = 0, earlier_blurred = 0;
  spread_t spread = 0, spread_step = C::spread;  // that of the next beat out, and its growth

  bool step(hls::stream<ap_uint<32> >& response_in, hls::stream<trust_t>& trust_in,
            hls::stream<share_t>& in, hls::stream<share_t>& out) {
#pragma HLS INLINE
    if (counting) {
      if (response_in.empty()) return false;
      const windows_t count = saturate<windows_t>(counts_t(response_in.read()));
      response.write(tap.index, count);
      windows = tap.index == 0 ? count : windows_t(windows + count);
      fetching = tap.advance();
      counting = !fetching;
    } else if (fetching) {
      rest = response.read(tap.index);
      fetching = false;
      dividing = true;
    } else if (dividing) {
      divide();
    } else if (asking) {
      if (trust_in.empty()) return false;
      trust = trust_in.read();
      asking = false;
      storing = true;
    } else if (storing) {
      if (in.empty()) return false;
      shares.write(stored.index, in.read());
      storing = !stored.advance();
    } else {
      blur(out);
    }
    return true;
  }

  // One binary digit of a bin's share of the windows. The last digit rounds the others.
  void divide() {
#pragma HLS INLINE
    const ap_int<windows_t::width + 2> less = rest - windows;
    const bool fits = less >= 0;
    rest = shl<1>(fits ? windows_t(less) : windows_t(rest));
    if (digit.advance()) {
      weights.write(tap.index, quotient + fits);
      asking = tap.advance();
      fetching = !asking;
      dividing = false;
    }
    quotient = shl<1>(quotient) | ap_uint<1>(fits);
  }

  void blur(hls::stream<share_t>& out) {
#pragma HLS INLINE
    // Past either end the spectrum is taken to go on level. Pulses too small to trigger are absent.
    const ap_int<13> source = bin.index + taps / 2 - tap.index;
    const share_t share = shares.read(clamp<ap_uint<10>, 0, spectrum_bins - 1>(source));
    const share_t seen = source < C::first_bin / 2 ? share_t(0) : share;
    if (tap.index == taps / 2) own = share;
    blurred = (tap.index == 0 ? decltype(blurred)(0) : blurred) + seen * weights.read(tap.index);
    if (tap.advance()) send(saturate<share_t>(rounded<tap_fraction>(blurred)), out);
  }

  void send(share_t next_blurred, hls::stream<share_t>& out) {
#pragma HLS INLINE
    const ap_int<27> curvature = next_blurred - shl<1>(last_blurred) + earlier_blurred;
    const ap_uint<larger(spread_t::width - 16, 1)> coarse = spread >> 16;
    const share_t whole = saturate<share_t>(last_own - last_blurred -
                                            rounded<spread_fraction - 16>(curvature * coarse));
    const share_t added = rounded<2>(whole * trust);
    if (!first) out.write(bin.index <= C::first_bin ? last_own : windows == 0 ? share_t(0) : added);

    last_own = own;
    earlier_blurred = first ? next_blurred : last_blurred;
    last_blurred = next_blurred;
    spread = first ? spread_t(0) : spread_t(spread + spread_step);
    spread_step = first ? spread_t(C::spread) : spread_t(spread_step + 2 * C::spread);
    first = counting = bin.advance();
  }
};

}  // namespace pg
#endif
