// What the network adds to the measured spectrum: its own, less its own as the meter would blur it.
//
// That sums to zero over any region a few line widths wide. So the network gives lines their shape
// and their place, and cannot change their areas.
//
// In:   a frame's response, a count for each of C::response_bins; the judge's trust; then the
//       network's shares.
// Out:  that difference for each bin, times the trust. Below C::first_bin, where the meter misses
//       pulses, the share.
// Rate: a clock for each beat in, and C::response_bins clocks for each beat out.
// Cost: six multipliers and a RAM of shares.
// C:    response_bins, a power of two; first_bin.
#ifndef PG_GAMMA_SHARPENER_HPP
#define PG_GAMMA_SHARPENER_HPP
#include "beats.hpp"
#include "logarithm.hpp"

namespace pg {

template <class C, class T> struct sharpener {
  static const int taps = C::response_bins;
  static const int tap_fraction = 16;
  typedef ap_uint<30> windows_t;

  ram<windows_t, taps> response;
  ram<share_t, spectrum_bins> shares;
  cycle<taps> tap;
  cycle<spectrum_bins> bin;
  bool counting = true, asking = false, storing = false;
  trust_t trust = 0;
  windows_t windows = 0;
  ap_uint<40> per_window = 0;  // times 2^40
  share_t own = 0;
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
      shares.write(bin.index, in.read());
      storing = !bin.advance();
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
    if (tap.advance()) {
      const share_t whole = saturate<share_t>(own - rounded<tap_fraction>(blurred));
      const share_t added = saturate<share_t>(rounded<2>(whole * trust));
      out.write(bin.index < C::first_bin ? own : windows == 0 ? share_t(0) : added);
      counting = bin.advance();
    }
    return true;
  }
};

}  // namespace pg
#endif
