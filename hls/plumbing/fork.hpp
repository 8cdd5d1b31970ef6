// Copies each beat to several streams, one a clock. Each of `Copies` is T again.
#ifndef PG_FORK_HPP
#define PG_FORK_HPP
#include "../base.hpp"

namespace pg {

template <class T, class... Copies> struct fork {
  bool step(hls::stream<T>& in, hls::stream<Copies>&... outs) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const T beat = in.read();
    const bool written[] = {(outs.write(beat), true)...};
    return written[0];
  }
};

}  // namespace pg
#endif
