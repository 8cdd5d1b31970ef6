// What the dense network's kernels agree on: number formats, and the beats that describe a record.
#ifndef PG_TES_DENSE_RECORD_HPP
#define PG_TES_DENSE_RECORD_HPP
#include "../record.hpp"

namespace pg {
namespace tes {
namespace dense {

const int SAMPLE_FRACTION = 17;  // of a normalised sample, its reconstruction and their residual
const int RECIPROCAL_BITS = 34;  // 1 / span has this many bits, all of them fraction
const int PEAK_FRACTION = 19;    // of a matched filter's output
const int POWER_FRACTION = 44;   // of a mean square, a variance or a squared peak

typedef ap_uint<SAMPLE_FRACTION> normalised_t;
typedef ap_int<SAMPLE_FRACTION + 1> residual_t;
typedef ap_int<32> sum_t;
typedef ap_uint<49> squares_t;
typedef ap_uint<21> peak_t;
typedef ap_uint<POWER_FRACTION + 1> power_t;

// One beat a record for the normaliser. It discards the samples of a record that is not whole.
struct extent {
  typedef ap_uint<49> beat_t;
  beat_t bits;
  static beat_t pack(bool whole, bool negative, length_t length, code_t origin, code_t span) {
#pragma HLS INLINE
    const ap_uint<2> modes = concat(ap_uint<1>(whole), ap_uint<1>(negative));
    return concat(concat(modes, length), concat(origin, span));
  }
  bool whole() const { return bits[48]; }
  bool negative() const { return bits[47]; }
  length_t length() const { return bits.range(46, 32); }
  code_t origin() const { return bits.range(31, 16); }  // the code that normalises to 0
  code_t span() const { return bits.range(15, 0); }
};

// floor(a * b / 2^STEPS) by shift and add, one bit of b a clock. A record needs only a few wide
// products, so this spares the DSP slices that each would take.
template <int Bits> struct serial_product {
  static const int STEPS = 32;
  ap_uint<Bits> a = 0, value = 0;
  ap_uint<STEPS> b = 0;

  void start(ap_uint<Bits> wide, ap_uint<STEPS> narrow) {
#pragma HLS INLINE
    a = wide;
    b = narrow;
    value = 0;
  }
  void advance() {
#pragma HLS INLINE
    const ap_uint<Bits> with = (value + a) >> 1, without = value >> 1;
    value = b[0] ? with : without;
    b = b >> 1;
  }
};

}  // namespace dense
}  // namespace tes
}  // namespace pg
#endif
