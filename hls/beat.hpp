// A struct as one beat of a stream. Its fields are listed once, from the lowest bits up:
//
//   struct hit {
//     ap_int<16> energy;
//     bool last;
//     PG_BEAT(hit, energy, last)
//   };
//
// That gives `hit::beat_t`, which is ap_uint<17> here, `pack()` and `hit::unpack(beat)`.
#ifndef PG_BEAT_HPP
#define PG_BEAT_HPP
#include "base.hpp"

namespace pg {

template <class... Fields> struct field_bits { static const int value = 0; };
template <class F, class... Rest> struct field_bits<F, Rest...> {
  static const int value = F::width + field_bits<Rest...>::value;
};
template <class... Rest> struct field_bits<bool, Rest...> : field_bits<ap_uint<1>, Rest...> {};

template <class F> ap_uint<field_bits<F>::value> pack_fields(F only) {
#pragma HLS INLINE
  return only;
}

template <class F, class G, class... Rest>
ap_uint<field_bits<F, G, Rest...>::value> pack_fields(F low, G next, Rest... rest) {
#pragma HLS INLINE
  return concat(pack_fields(next, rest...), pack_fields(low));
}

template <int Low, class Beat> void unpack_fields(Beat) {}

template <int Low, class Beat, class F, class... Rest>
void unpack_fields(Beat beat, F& field, Rest&... rest) {
#pragma HLS INLINE
  const int bits = field_bits<F>::value;
  field = F(ap_uint<bits>(beat >> Low));
  unpack_fields<Low + bits>(beat, rest...);
}

}  // namespace pg

#define PG_BEAT(name, ...)                               \
  typedef decltype(pg::pack_fields(__VA_ARGS__)) beat_t; \
  beat_t pack() const {                                  \
    _Pragma("HLS INLINE")                                \
    return pg::pack_fields(__VA_ARGS__);                 \
  }                                                      \
  static name unpack(beat_t beat) {                      \
    _Pragma("HLS INLINE")                                \
    return name().filled_from(beat);                     \
  }                                                      \
  name filled_from(beat_t beat) {                        \
    _Pragma("HLS INLINE")                                \
    pg::unpack_fields<0>(beat, __VA_ARGS__);             \
    return *this;                                        \
  }

#endif
