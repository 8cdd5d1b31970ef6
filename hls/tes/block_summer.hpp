// Sums the blocks of one channel's records. The Body of a `capture`.
//
// In:   the first words of each load. They say only that the core has weights, since the settings
//       of a lone channel are registers.
// Out:  the blocks, the last of them only if the record is whole.
// Cost: a ROM of SAMPLES x 7 bits.
// C:    what `block_pair` needs; for the emulator, block_end(block).
#ifndef PG_TES_BLOCK_SUMMER_HPP
#define PG_TES_BLOCK_SUMMER_HPP
#include "capture.hpp"
#include "formats.hpp"

namespace pg {
namespace tes {

template <class C> struct block_summer {
  typedef hls::stream<block_pair::beat_t> sums_t;
  sum_t sum = 0;
  bool loaded = false;

  bool ready() const { return loaded; }
  bool listen(hls::stream<load_word_t>& settings, sums_t&) {
#pragma HLS INLINE
    if (settings.empty()) return false;
    settings.read();
    return loaded = true;
  }
  void take(const framer<C>& frame, const framed& sample, hls::stream<load_word_t>&, sums_t& sums) {
#pragma HLS INLINE
    const bool wanted = sample.kept && sample.ends == sample.whole;
    sum = added(sum, positive(frame, sample.code), sample.position, wanted, sums);
    if (frame.first) sum = 0;
  }
  // Adds a code to its block, and sends the block when it is full and `wanted`.
  static sum_t added(sum_t sum, code_t code, length_t position, bool wanted, sums_t& sums) {
#pragma HLS INLINE
    const ap_uint<7> place = C::place(position);
    const ap_uint<6> block = place >> 1;
    const sum_t total = known<sum_t>(sum + code);
    const bool early = block < C::SPLIT;
    if (place[0] && wanted) sums.write(block_pair::of<C>(0, early, block, total, !early, block, total));
    return place[0] ? sum_t(0) : total;
  }
  static code_t positive(const framer<C>& frame, code_t code) {
#pragma HLS INLINE
    return code ^ code_t(frame.negative ? 0xffff : 0);
  }

#ifdef PG_NATIVE
  void take_middle(const framer<C>& frame, const sample_t* beats, int count,
                   hls::stream<load_word_t>&, sums_t& sums) {
    const int start = frame.position;
    for (int at = 0, block = C::place(start) >> 1; at < count; ++at, ++block) {
      const int last = smaller(C::block_end(block) - start, count) - 1;
      int within = 0;
#pragma clang loop vectorize(disable) unroll(disable)
      for (; at < last; ++at) within += positive(frame, frame.code_of(beats[at])).to_int();
      const code_t code = positive(frame, frame.code_of(beats[at]));
      sum = added(known<sum_t>(sum + within), code, start + at, true, sums);
    }
  }
#endif
};

}  // namespace tes
}  // namespace pg
#endif
