// The network's spectrum: shares in proportion to 2^logit, which sum to 1 from bin C::first_bin up.
//
// In:   a logit for each bin.
// Out:  each bin's share, times 2^share_fraction.
// Rate: three passes of a clock a bin: store and find the largest, sum, send.
// Cost: three small multipliers and a RAM of logits. There is no division.
// C:    logit_t and logit_fraction; first_bin.
#ifndef PG_GAMMA_SOFTMAX_HPP
#define PG_GAMMA_SOFTMAX_HPP
#include "beats.hpp"
#include "logarithm.hpp"

namespace pg {

template <class C, class T> struct softmax {
  typedef typename C::logit_t logit_t;
  static const int unit = 24;  // the largest logit's power of two

  ram<logit_t, spectrum_bins> logits;
  cycle<spectrum_bins> bin;
  bool storing = true, summing = false, sending = false;
  logit_t largest = 0;
  ap_uint<unit + bits_for(spectrum_bins)> sum = 0;

  bool step(hls::stream<logit_t>& in, hls::stream<share_t>& out) {
#pragma HLS INLINE
    if (storing && in.empty()) return false;
    logit_t stored = 0;
    if (storing) {
      const logit_t logit = in.read();
      logits.write(bin.index, logit);
      if (bin.index == 0 || logit > largest) largest = logit;
    } else {
      stored = logits.read(bin.index);
    }
    const log_t relative = from_code<C::logit_fraction>(stored - largest);
    if (storing) sum = 0;
    if (summing && bin.index >= C::first_bin)
      sum += exp2_of<T, unit + 1>(relative + (unit << log_fraction));
    if (sending) {
      const ap_int<26> scale = ((unit + share_fraction) << log_fraction) - log2_of<T>(sum);
      out.write(exp2_of<T, share_t::width - 1>(saturate<log_t>(relative + scale)));
    }
    if (bin.advance()) {
      const bool stores_next = sending;
      sending = summing;
      summing = storing;
      storing = stores_next;
    }
    return true;
  }
};

}  // namespace pg
#endif
