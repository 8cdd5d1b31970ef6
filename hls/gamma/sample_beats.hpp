// The beats of the kernels that work on every sample. Each holds N samples, the oldest in lane 0.
//
// An FPGA has up to `most_lanes`, and its frames are whole beats. The emulator is fastest with
// more. It must take a frame of any length, so there the lanes past its end are `absent`.
#ifndef PG_GAMMA_SAMPLE_BEATS_HPP
#define PG_GAMMA_SAMPLE_BEATS_HPP
#include "../dsp/lanes.hpp"
#include "beats.hpp"

namespace pg {

static const int most_lanes = 8;

// Only a CPU gains by skipping work that has no effect. In hardware the test would be a dependence.
template <int N> bool skips(bool needless) {
#pragma HLS INLINE
  return N > most_lanes && needless;
}

typedef ap_int<17> level_t;  // in codes, from the baseline in the direction of a pulse

template <int Bits, class X, int N>
lanes<ap_int<larger(X::width, Bits) + 2 - Bits>, N> rounded(const lanes<X, N>& x) {
#pragma HLS INLINE
  typedef ap_int<larger(X::width, Bits) + 2 - Bits> result_t;
  return known<result_t>((x + ap_uint<Bits>(1 << (Bits - 1))) >> Bits);
}

// Each lane limited to Low..High, which T must hold.
template <class T, int Low, int High, class X, int N> lanes<T, N> clamp(const lanes<X, N>& x) {
#pragma HLS INLINE
  const lanes<X, N> low = spread<N>(X(Low)), high = spread<N>(X(High));
  const lanes<X, N> raised = choose<X, N>(x < low, low, x);
  return known<T>(choose<X, N>(x > high, high, raised));
}

template <class X, int N> lanes<level_t, N> as_levels(const lanes<X, N>& x) {
#pragma HLS INLINE
  return clamp<level_t, -65536, 65535>(x);
}

// a x, where `pole` is a times 2^16.
template <class X, int N> lanes<X, N> tail(const lanes<X, N>& x, ap_uint<16> pole) {
#pragma HLS INLINE
  return known<X>(rounded<16>(x * pole));
}

// Each sample becomes the one before it.
template <class T, int N> struct sample_delay {
  T last = 0;

  lanes<T, N> filter(const lanes<T, N>& x) {
#pragma HLS INLINE
    lanes<T, N> y = x;
    for (int l = 0; l < N; ++l) y.set(l, l ? x[l - 1] : last);
    last = x[N - 1];
    return y;
  }
};

template <int N> flags<N> everywhere(bool set) {
#pragma HLS INLINE
  return choose(set, flags<N>(-1), flags<N>(0));
}

// The oldest of the flags that are set, alone.
template <int N> flags<N> oldest(flags<N> x) {
#pragma HLS INLINE
  return x & ~(x - 1);
}

// Hardware packs a beat's fields from the low bits up. The emulator's beats are plain structs, with
// so many arrays of up to 32 bits a lane, and under 64 bytes besides.
constexpr int beat_bits(int lanes, int packed, int arrays) {
  return lanes <= most_lanes ? packed : 32 * lanes * arrays + 511;
}

template <int N> struct levels {
  static const int width = N;
  typedef ap_uint<beat_bits(N, 18 * N + 1, 1)> beat_t;
  lanes<level_t, N> value;
  flags<N> clipped, absent;
  bool last;  // of its frame

  template <class Visitor> void visit(Visitor& fields) {
#pragma HLS INLINE
    fields(value)(clipped)(last);
    absent = 0;
  }
};

// The levels less the baseline that the tracker found, with what a pole-zero view must add to its
// signal for the decay time, and to its threshold for the noise.
template <int N> struct corrected {
  static const int width = N;
  typedef ap_uint<beat_bits(N, 35 * N + 9, 2)> beat_t;
  levels<N> x;
  lanes<level_t, N> correction;
  ap_uint<8> margin;

  template <class Visitor> void visit(Visitor& fields) {
#pragma HLS INLINE
    x.visit(fields);
    fields(correction)(margin);
  }
};

// The samples as the analyser takes them; baseline_tracker.hpp defines these.
template <int N> struct probes {
  static const int width = N;
  typedef ap_uint<beat_bits(N, 20 * N + 2, 1)> beat_t;
  levels<N> y;
  flags<N> hit, calm;
  bool lost;

  template <class Visitor> void visit(Visitor& fields) {
#pragma HLS INLINE
    y.visit(fields);
    fields(hit)(calm)(lost);
  }
};

// The segments that end among N samples, from the first slot on. That slot says if a frame ends.
// With one sample a beat this is just a `segment`.
template <int N, int Slots> struct segments {
  static const int width = N;
  typedef ap_uint<bits_for(N / 2 + 1)> count_t;
  typedef ap_uint<beat_bits(N, 31 * Slots + count_t::width, 1)> beat_t;
  ap_uint<31> slots[Slots];
  count_t unlisted;  // too short for a matrix, or cut by the frame's end

  template <class Visitor> void visit(Visitor& fields) {
#pragma HLS INLINE
#pragma HLS ARRAY_PARTITION variable=slots complete
    for (int s = 0; s < Slots; ++s) fields(slots[s]);
    fields(unlisted);
  }
};

// Moves each field that it is shown into its bits of a beat, or out of them.
template <class Bits, bool Packs> struct field_mover {
  Bits bits;
  int at;

  template <class T> field_mover& operator()(T& field) {
#pragma HLS INLINE
    typedef ap_uint<T::width> raw_t;
    if (Packs) bits = bits | (Bits(raw_t(field)) << at);
    else field = raw_t(bits >> at);
    at += T::width;
    return *this;
  }
  field_mover& operator()(bool& field) {
#pragma HLS INLINE
    ap_uint<1> bit = field;
    (*this)(bit);
    field = bit;
    return *this;
  }
  template <class T, int N> field_mover& operator()(lanes<T, N>& field) {
#pragma HLS INLINE
    for (int l = 0; l < N; ++l) {
      T value = field[l];
      (*this)(value);
      field.set(l, value);
    }
    return *this;
  }
};

template <class Beat, bool Packed = (Beat::width <= most_lanes)> struct carrier {
  typedef typename Beat::beat_t beat_t;

  static void write(hls::stream<beat_t>& out, Beat beat) {
#pragma HLS INLINE
    field_mover<beat_t, true> packing = {0, 0};
    beat.visit(packing);
    out.write(packing.bits);
  }
  static Beat read(hls::stream<beat_t>& in) {
#pragma HLS INLINE
    field_mover<beat_t, false> unpacking = {in.read(), 0};
    Beat beat = {};
    beat.visit(unpacking);
    return beat;
  }
};

#ifdef PG_NATIVE
template <class Beat> struct carrier<Beat, false> {
  typedef typename Beat::beat_t beat_t;
  static_assert(sizeof(Beat) <= sizeof(beat_t), "the struct must fit its place in the stream");

  static void write(hls::stream<beat_t>& out, const Beat& beat) {
    __builtin_memcpy(out.next++, &beat, sizeof beat);
  }
  static Beat read(hls::stream<beat_t>& in) {
    Beat beat;
    __builtin_memcpy(&beat, in.next++, sizeof beat);
    return beat;
  }
};
#endif

template <class Beat> void send(hls::stream<typename Beat::beat_t>& out, const Beat& beat) {
#pragma HLS INLINE
  carrier<Beat>::write(out, beat);
}

template <class Beat> Beat receive(hls::stream<typename Beat::beat_t>& in) {
#pragma HLS INLINE
  return carrier<Beat>::read(in);
}

}  // namespace pg
#endif
