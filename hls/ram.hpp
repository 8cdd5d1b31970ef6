// RAM with one read port and one write port. In a step, the read comes before the write.
// Reset does not clear it.
#ifndef PG_RAM_HPP
#define PG_RAM_HPP
#include <ap_int.h>
#include <hls_stream.h>

namespace pg {

template <bool Lags> struct write_lag {};

// A read may miss the last `Forwarded` writes. With more than 0, the kernel must not read an
// address that it wrote in so many steps before, or must forward the value as forwarding_ram does.
template <class T, int Depth, int Forwarded = 0> struct ram {
#ifdef PG_LOWERING
  pg_ram<T::width, Depth, Forwarded> identity;
  T read(unsigned at) const { return identity.read(at); }
  void write(unsigned at, T value) { identity.write(at, value); }
#elif defined(PG_WATCH_RAM)
#include <watched_ram.h>
#else
  T cells[Depth];
  T read(unsigned at) const {
#pragma HLS INLINE
    return fetch(at, write_lag<(Forwarded > 0)>());
  }
  T fetch(unsigned at, write_lag<false>) const {
#pragma HLS INLINE
    return cells[at];
  }
  static const int DISTANCE = Forwarded + 1;
  T fetch(unsigned at, write_lag<true>) const {
#pragma HLS INLINE
#pragma HLS DEPENDENCE variable=cells inter RAW distance=DISTANCE true
    return cells[at];
  }
  void write(unsigned at, T value) {
#pragma HLS INLINE
    cells[at] = value;
  }
#endif
};

#ifdef PG_NATIVE
// A CPU has no writes in flight, and a histogram is six times as fast without them.
template <class T, int Depth> using forwarding_ram = ram<T, Depth>;
#else
// For read-modify-write at one a clock: the writes still in the pipeline are kept in registers.
template <class T, int Depth> struct forwarding_ram {
  static const int IN_FLIGHT = 3;
  ram<T, Depth, IN_FLIGHT> store;
  unsigned recent_at[IN_FLIGHT] = {};  // the newest first
  T recent[IN_FLIGHT] = {0, 0, 0};

  T read(unsigned at) const {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=recent_at complete
#pragma HLS ARRAY_PARTITION variable=recent complete
    T value = store.read(at);
    for (int i = IN_FLIGHT - 1; i >= 0; --i) {
#pragma HLS UNROLL
      value = Depth == 1 || recent_at[i] == at ? recent[i] : value;
    }
    return value;
  }
  void write(unsigned at, T value) {
#pragma HLS INLINE
    store.write(at, value);
    for (int i = IN_FLIGHT - 1; i > 0; --i) {
#pragma HLS UNROLL
      recent_at[i] = recent_at[i - 1];
      recent[i] = recent[i - 1];
    }
    recent_at[0] = at;
    recent[0] = value;
  }
};
#endif

}  // namespace pg
#endif
