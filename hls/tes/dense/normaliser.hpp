// Min-max normalisation: replays a captured record, scaled to run from 0 to 1 and positive-going.
//
// In: a record's codes, which wait in their FIFO until its extent and reciprocal arrive. Out:
// SAMPLES normalised samples, or none if the record is not whole. One sample a clock, with no gap
// between whole records; two DSP slices.
#ifndef PG_TES_DENSE_NORMALISER_HPP
#define PG_TES_DENSE_NORMALISER_HPP
#include "record.hpp"

namespace pg {
namespace tes {
namespace dense {

struct normaliser {
  static const int SHIFT = RECIPROCAL_BITS - SAMPLE_FRACTION;

  // The next record waits in registers, so no feedback path starts at a FIFO's output.
  extent::beat_t record = 0, next_record = 0;
  ap_uint<RECIPROCAL_BITS> scale = 0, next_scale = 0;
  length_t left = 0;
  bool loaded = false, final_sample = false, waiting = false;

  bool step(hls::stream<code_t>& codes, hls::stream<extent::beat_t>& extents,
            hls::stream<ap_uint<RECIPROCAL_BITS> >& reciprocals, hls::stream<normalised_t>& out) {
#pragma HLS INLINE
    const bool replays = loaded && !codes.empty();
    const bool vacant = !loaded || (replays && final_sample);
    const bool loads = vacant && waiting;  // beside this record's last sample
    const bool fetches = !waiting && !extents.empty() && !reciprocals.empty();
    if (replays) {
      const extent current{record};
      const code_t code = codes.read();
      const code_t height = current.negative() ? code_t(current.origin() - code)
                                               : code_t(code - current.origin());
      const ap_uint<1 + SAMPLE_FRACTION> scaled = (height * scale + (1 << (SHIFT - 1))) >> SHIFT;
      if (current.whole()) out.write(saturate<normalised_t>(scaled));
      final_sample = left == 2;
      --left;
    }
    if (loads) {
      record = next_record;
      scale = next_scale;
      left = extent{next_record}.length();
      final_sample = extent{next_record}.length() == 1;
    }
    if (fetches) {
      next_record = extents.read();
      next_scale = reciprocals.read();
    }
    loaded = loads || !vacant;
    waiting = fetches || (waiting && !loads);
    return replays || loads || fetches;
  }
};

}  // namespace dense
}  // namespace tes
}  // namespace pg
#endif
