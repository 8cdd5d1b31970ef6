// hls::stream and RAM for the open flow: each access is a call that the lowering turns into ports.
#ifndef PG_LOWERING_HLS_STREAM_H
#define PG_LOWERING_HLS_STREAM_H
#include <ap_axi_sdata.h>

extern "C" {
typedef unsigned long long pg_bits;
bool pg_empty(const void* stream) noexcept;
bool pg_full(const void* stream) noexcept;
// A value crosses these calls in limbs of 64 bits, the low one first.
pg_bits pg_read(const void* stream) noexcept;  // takes a beat, and gives its first limb
pg_bits pg_read_data(const void* stream, int limb) noexcept;
pg_bits pg_read_side(const void* stream, int limb) noexcept;  // TLAST, then TKEEP, then TSTRB
void pg_write(const void* stream, ...) noexcept;  // the limbs of the data, then of the side
pg_bits pg_ram_read(const void* ram, int depth, int width, int forwarded, unsigned at) noexcept;
void pg_ram_write(const void* ram, int depth, int width, int forwarded, unsigned at,
                  pg_bits data) noexcept;
pg_bits pg_apart(pg_bits value) noexcept __attribute__((const));
pg_bits pg_setting(int index) noexcept;
void pg_counter(int index, pg_bits value) noexcept;
}

template <class T, T... Limb> struct pg_limbs {};
template <int W> using pg_limbs_of = __make_integer_seq<pg_limbs, int, (W + 63) / 64>;

// A RAM for each limb of its words.
template <int W, int Depth, int Forwarded, bool = (W > 64)> struct pg_ram {
  char identity = 0;
  ap_uint<W> read(unsigned at) const { return pg_ram_read(this, Depth, W, Forwarded, at); }
  void write(unsigned at, ap_uint<W> x) { pg_ram_write(this, Depth, W, Forwarded, at, x.to_uint64()); }
};
template <int W, int Depth, int Forwarded> struct pg_ram<W, Depth, Forwarded, true> {
  pg_ram<64, Depth, Forwarded> lower;
  pg_ram<W - 64, Depth, Forwarded> upper;
  ap_uint<W> read(unsigned at) const { return (upper.read(at), lower.read(at)); }
  void write(unsigned at, ap_uint<W> x) {
    lower.write(at, x);
    upper.write(at, x >> 64);
  }
};

namespace hls {

template <class T> struct stream {
  bool empty() const { return pg_empty(this); }
  bool full() const { return pg_full(this); }
  T read() { return take(static_cast<T*>(nullptr)); }
  void write(const T& beat) { put(beat); }
#include <stream_calls.h>

 private:
  template <int W, bool S> T take(ap_int_base<W, S>*) { return joined<T>(pg_read(this), pg_read_data); }
  template <int W, bool S> void put(ap_int_base<W, S> beat) {
    split(beat, pg_limbs_of<W>(), ap_uint<1>(0), pg_limbs_of<0>());
  }

  template <int W> T take(ap_axiu<W, 0, 0, 0>*) {
    const auto data = joined<ap_uint<W> >(pg_read(this), pg_read_data);
    const auto side = joined<ap_uint<1 + W / 4> >(pg_read_side(this, 0), pg_read_side);
    return {data, side >> 1, side >> (1 + W / 8), side};
  }
  template <int W> void put(const ap_axiu<W, 0, 0, 0>& beat) {
    split(beat.data, pg_limbs_of<W>(), ((beat.strb, beat.keep), beat.last), pg_limbs_of<1 + W / 4>());
  }

  template <class X, class Read> X joined(pg_bits first, Read read_limb) {
    typename X::bits_type x = first;
    for (int limb = 1; 64 * limb < X::width; ++limb)
      x |= typename X::bits_type(read_limb(this, limb)) << 64 * limb;
    return X::exactly(X::wrap(x));
  }
  template <class D, int... I, class S, int... J>
  void split(D data, pg_limbs<int, I...>, S side, pg_limbs<int, J...>) {
    pg_write(this, pg_bits(data.v >> 64 * I)..., pg_bits(side.v >> 64 * J)...);
  }
};

}  // namespace hls
#endif
