// Passes a record's codes on, and then their range. The Body of a `capture`.
#ifndef PG_TES_DENSE_RANGER_HPP
#define PG_TES_DENSE_RANGER_HPP
#include "../capture.hpp"
#include "record.hpp"

namespace pg {
namespace tes {
namespace dense {

template <class C> struct ranger {
  typedef hls::stream<extent::beat_t> extents_t;

  bool ready() const { return true; }
  bool listen(hls::stream<code_t>&, extents_t&) { return false; }
  void take(const framer<C>& frame, const framed& sample, hls::stream<code_t>& codes,
            extents_t& extents) {
#pragma HLS INLINE
    if (sample.kept) codes.write(sample.code);
    if (sample.ends) {
      const code_t origin = frame.negative ? frame.codes.greatest : frame.codes.least;
      const length_t length = sample.position + 1;
      extents.write(extent::pack(sample.whole, frame.negative, length, origin, frame.codes.span()));
    }
  }
  void take_middle(const framer<C>&, const sample_t* beats, int count, hls::stream<code_t>& codes,
                   extents_t&) {
    for (int at = 0; at < count; ++at) codes.write(framer<C>::code_of(beats[at]));
  }
};

}  // namespace dense
}  // namespace tes
}  // namespace pg
#endif
