// What the network adds to the measured spectrum: its own, less its own as the meter would blur it.
//
// That sums to zero over any region a few line widths wide. So the network gives lines their shape
// and their place, and cannot change their areas. The blur is the response, and then the spread of
// the pulses' shapes, which grows with their energy.
//
// In:   a frame's response, a count for each of C::response_bins; the judge's trust; then the
//       network's shares.
// Out:  that difference for each bin, times the trust. Below C::first_bin, where the meter misses
//       pulses, the share.
// Rate: a clock for each beat in, and C::response_bins clocks for each beat out.
// Cost: seven multipliers and a RAM of shares.
// C:    response_bins, a power of two; first_bin; spread, half the variance that the shapes add
//       at bin 1, times 2^spread_fraction.
#ifndef PG_GAMMA_SHARPENER_HPP
#define PG_GAMMA_SHARPENER_HPP
#include "beats.hpp"
#include "logarithm.hpp"

namespace pg {

template <class C, class T> struct sharpener {
  static const int taps = C::response_bins;
  static const int tap_fraction = 16, spread_fraction = 28;
  typedef ap_uint<bits_for(C::spread * 1025LL * 1025)> spread_t;
  typedef ap_uint<30> windows_t;

  ram<windows_t, taps> response;
  ram<share_t, spectrum_bins> shares;
  cycle<taps> tap;
  cycle<spectrum_bins> stored;
  cycle<spectrum_bins + 1> bin;  // one ahead of the beats out, which need both their neighbours
  bool counting = true, asking = false, storing = false;
  trust_t trust = 0;
  windows_t windows = 0;
  ap_uint<40> per_window = 0;  // times 2^40
  share_t own = 0, last_own = 0, last_blurred = 0, earlier_blurred = 0;
  spread_t spread = 0, spread_step = C::spread;  // that of the next beat out, and its growth
  ap_int<share_t::width + tap_fraction + 1> blurred = 0;

  bool step(hls::stream<ap_uint<32> >& response_in, hls::stream<trust_t>& trust_in,
            hls::stream<share_t>& in, hls::stream<share_t>& out) {
#pragma HLS INLINE
    if (counting) {
      if (response_in.empty()) return false;
      const windows_t count = saturate<windows_t>(counts_t(response_in.read()));
      response.write(tap.index, count);
      windows = tap.index == 0 ? count : windows_t(windows + count);
      asking = tap.advance();
      counting = !asking;
      return true;
    }
    if (asking) {
      if (trust_in.empty()) return false;
      trust = trust_in.read();
      asking = false;
      storing = true;
      return true;
    }
    if (storing) {
      if (in.empty()) return false;
      shares.write(stored.index, in.read());
      storing = !stored.advance();
      return true;
    }

    // Past either end the spectrum is taken to go on level. Pulses too small to trigger are absent.
    const ap_int<13> source = bin.index + taps / 2 - tap.index;
    const share_t share = shares.read(clamp<ap_uint<10>, 0, spectrum_bins - 1>(source));
    const bool centre = tap.index == taps / 2;
    if (bin.index == 0 && tap.index == 0)
      per_window = exp2_of<T, 40>((40 << log_fraction) - log2_of<T>(windows));
    const ap_uint<tap_fraction + 1> weight =
        rounded<40 - tap_fraction>(response.read(tap.index) * per_window);
    const share_t seen = source < C::first_bin / 2 ? share_t(0) : share;
    if (centre) own = share;
    blurred = (tap.index == 0 ? decltype(blurred)(0) : blurred) + seen * weight;
    if (tap.advance()) send(saturate<share_t>(rounded<tap_fraction>(blurred)), out);
    return true;
  }

  void send(share_t next_blurred, hls::stream<share_t>& out) {
#pragma HLS INLINE
    const ap_int<27> curvature = next_blurred - shl<1>(last_blurred) + earlier_blurred;
    const ap_uint<larger(spread_t::width - 16, 1)> coarse = spread >> 16;
    const share_t widening = saturate<share_t>(rounded<spread_fraction - 16>(curvature * coarse));
    const share_t whole = saturate<share_t>(last_own - last_blurred - widening);
    const share_t added = saturate<share_t>(rounded<2>(whole * trust));
    const bool first = bin.index == 0;
    if (!first) out.write(bin.index <= C::first_bin ? last_own : windows == 0 ? share_t(0) : added);

    last_own = own;
    earlier_blurred = first ? next_blurred : last_blurred;
    last_blurred = next_blurred;
    spread = first ? spread_t(0) : spread_t(spread + spread_step);
    spread_step = first ? spread_t(C::spread) : spread_t(spread_step + 2 * C::spread);
    counting = bin.advance();
  }
};

}  // namespace pg
#endif
