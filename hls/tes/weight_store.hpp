// Every channel's weights for one kernel, and that kernel's queue of jobs. A part of the kernel.
//
// A channel has Words words. Word w lies in bank w % Banks, so a step can read one from each.
#ifndef PG_TES_WEIGHT_STORE_HPP
#define PG_TES_WEIGHT_STORE_HPP
#include "formats.hpp"

namespace pg {
namespace tes {

template <int Channels, int Words, int Banks = 1, class T = word_t> struct weight_store {
  static_assert(Words % Banks == 0, "the banks must be of one depth");
  static const int ROWS = Words / Banks;

  ram<T, Channels * ROWS> banks[Banks];
  cycle<Banks> bank;
  cycle<ROWS> row;
  ap_uint<bits_for(Channels * ROWS)> base = 0;
  job::beat_t next = 0;
  bool fetched = false, loading = false;
  bool working = false;  // on a record; the kernel clears this when it has done

  T read(int from, unsigned at) const {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=banks complete dim=1
    return banks[from].read(base + at);
  }

  // For a step that began with `working` false. Returns false if there was nothing to do.
  bool serve(hls::stream<job::beat_t>& jobs, hls::stream<word_t>& words) {
#pragma HLS INLINE
    if (loading) {
      if (words.empty()) return false;
      const T word = words.read();
      for (int to = 0; to < Banks; ++to) {
#pragma HLS UNROLL
        if (bank.index == to) banks[to].write(base + row.index, word);
      }
      if (bank.advance()) loading = !row.advance();
    } else if (fetched) {  // a clock after the read, so that no feedback starts at the FIFO
      if (Channels > 1) base = job{next}.channel() * ap_uint<bits_for(ROWS)>(ROWS);
      loading = job{next}.load();
      working = !loading;
      fetched = false;
    } else {
      if (jobs.empty()) return false;
      next = jobs.read();
      fetched = true;
    }
    return true;
  }
};

}  // namespace tes
}  // namespace pg
#endif
