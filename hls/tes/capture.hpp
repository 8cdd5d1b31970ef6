// The front of a core for one channel's records: frames them, and sums their blocks.
//
// In:   a code a beat, TLAST on a record's last; the last words of each load, which say only that
//       the core has weights, since the settings here are registers.
// Out:  the block sums, the last of them only if the record is whole; a header for every record.
// Rate: a code a clock. Cost: a ROM of SAMPLES x 7 bits.
// C:    what `framer` and `add_to_block` need; for the emulator, block_end(block).
#ifndef PG_TES_CAPTURE_HPP
#define PG_TES_CAPTURE_HPP
#include "formats.hpp"
#include "framer.hpp"

namespace pg {
namespace tes {

template <class C> struct capture {
  framer<C> frame;
  sum_t sum = 0;
  bool ready = false;

  bool step(hls::stream<sample_t>& samples, hls::stream<word_t>& settings,
            hls::stream<block_sum::beat_t>& sums, hls::stream<header::beat_t>& headers,
            ap_uint<1> apply, ap_uint<32> threshold, ap_uint<1> negative,
            typename C::rail_t low_code, typename C::rail_t high_code, code_t flat_span,
            ap_uint<32>& samples_taken, ap_uint<32>& records_taken,
            ap_uint<32>& records_misframed) {
#pragma HLS INLINE
    if (apply) frame.adopt(threshold, negative, low_code, high_code, flat_span);
    const bool takes = ready && !samples.empty();
    const bool told = frame.first && !settings.empty();
    if (told) {
      settings.read();
      ready = true;
    }
    if (takes) {
      const framed sample = frame.take(samples.read());
      add(sample.code, sample.position, sample.kept && sample.ends == sample.whole, sums);
      if (frame.first) sum = 0;
      if (sample.ends) {
        headers.write(header::pack(frame.flags(sample), frame.negative, 0, frame.threshold));
      }
    }
    samples_taken = frame.taken;
    records_taken = frame.records;
    records_misframed = frame.misframed;
    return takes || told;
  }

  void add(code_t code, length_t position, bool wanted, hls::stream<block_sum::beat_t>& sums) {
#pragma HLS INLINE
    sum = add_to_block<C>(sum, positive(code), position, 0, wanted, sums);
  }
  code_t positive(code_t code) const {
#pragma HLS INLINE
    return code ^ code_t(frame.negative ? 0xffff : 0);
  }

#ifdef PG_NATIVE
  // The emulator takes the middle of a record in two plain loops: its extremes, then its blocks.
  int plain_steps() const { return frame.middle_samples(); }
  static bool is_plain(const sample_t& beat) { return !beat.last; }
  void plain_run(const sample_t* beats, int count, hls::stream<word_t>&,
                 hls::stream<block_sum::beat_t>& sums, hls::stream<header::beat_t>&) {
    const int start = frame.position;
    frame.pass(beats, count);
    for (int at = 0, block = C::place(start) >> 1; at < count; ++at, ++block) {
      const int last = smaller(C::block_end(block) - start, count) - 1;
      int within = 0;
#pragma clang loop vectorize(disable) unroll(disable)
      for (; at < last; ++at) within += positive(frame.code_of(beats[at])).to_int();
      sum = known<sum_t>(sum + within);
      add(frame.code_of(beats[at]), start + at, true, sums);
    }
  }
#endif
};

}  // namespace tes
}  // namespace pg
#endif
