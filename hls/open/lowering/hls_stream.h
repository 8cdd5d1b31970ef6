// hls::stream and RAM for the open flow: each access is a call that the lowering turns into ports.
#ifndef PG_LOWERING_HLS_STREAM_H
#define PG_LOWERING_HLS_STREAM_H
#include <ap_axi_sdata.h>

extern "C" {
typedef unsigned long long pg_bits;
bool pg_empty(const void* stream) noexcept;
bool pg_full(const void* stream) noexcept;
pg_bits pg_read(const void* stream) noexcept;
pg_bits pg_read_side(const void* stream) noexcept;  // TLAST, then TKEEP, then TSTRB
void pg_write(const void* stream, pg_bits data, pg_bits side) noexcept;
pg_bits pg_ram_read(const void* ram, int depth, int width, int forwarded, unsigned at) noexcept;
void pg_ram_write(const void* ram, int depth, int width, int forwarded, unsigned at,
                  pg_bits data) noexcept;
pg_bits pg_setting(int index) noexcept;
void pg_counter(int index, pg_bits value) noexcept;
}

namespace hls {

template <class T> struct stream {
  bool empty() const { return pg_empty(this); }
  bool full() const { return pg_full(this); }
  T read() { return take(static_cast<T*>(nullptr)); }
  void write(const T& beat) { put(beat); }
#include <stream_calls.h>

 private:
  template <int W, bool S> T take(ap_int_base<W, S>*) { return pg_read(this); }
  template <int W, bool S> void put(ap_int_base<W, S> beat) { pg_write(this, beat.to_uint64(), 0); }

  template <int W> T take(ap_axiu<W, 0, 0, 0>*) {
    const pg_bits data = pg_read(this), side = pg_read_side(this);
    return {data, side >> 1, side >> (1 + W / 8), side};
  }
  template <int W> void put(const ap_axiu<W, 0, 0, 0>& beat) {
    const pg_bits bytes = beat.strb.to_uint64() << W / 8 | beat.keep.to_uint64();
    pg_write(this, beat.data.to_uint64(), bytes << 1 | beat.last.to_uint64());
  }
};

}  // namespace hls
#endif
