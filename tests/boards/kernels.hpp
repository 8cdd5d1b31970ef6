// Small kernels that show what a board did to their ports.
#include "base.hpp"

// Out: each sample plus `offset`, under its TLAST and its number; and its low 12 bits.
struct stamp {
  ap_uint<32> seen = 0;

  bool step(hls::stream<ap_axiu<16, 0, 0, 0> >& in, hls::stream<ap_uint<64> >& stamped,
            hls::stream<ap_int<12> >& low, ap_int<16> offset, ap_uint<32>& taken) {
#pragma HLS INLINE
    taken = seen;
    if (in.empty()) return false;
    const ap_axiu<16, 0, 0, 0> beat = in.read();
    const ap_uint<16> code = beat.data + offset;
    stamped.write(ap_uint<64>(seen) << 32 | ap_uint<64>(beat.last) << 16 | code);
    low.write(ap_int<12>(beat.data));
    ++seen;
    return true;
  }
};

// Out: a wide beat, less the table's entry for a narrow one.
template <class C> struct subtract {
  bool step(hls::stream<ap_uint<8> >& narrow, hls::stream<ap_int<40> >& wide,
            hls::stream<ap_int<41> >& out) {
#pragma HLS INLINE
    if (narrow.empty() || wide.empty()) return false;
    out.write(wide.read() - C::table(narrow.read()));
    return true;
  }
};

// Out: each sample that is not zero, under its number; and every sample.
struct lister {
  ap_uint<32> seen = 0;

  bool step(hls::stream<ap_uint<14> >& in, hls::stream<ap_uint<14> >& all,
            hls::stream<ap_uint<64> >& listed) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const ap_uint<14> code = in.read();
    all.write(code);
    if (code != 8192) listed.write(ap_uint<64>(seen) << 32 | ap_uint<14>(code - 8192));
    ++seen;
    return true;
  }
};
