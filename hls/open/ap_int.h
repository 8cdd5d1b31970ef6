// ap_int and ap_uint on machine integers, for the emulator and the open flow. Result widths follow
// AMD's rules; tests hold it against AMD's own header.
#ifndef PG_OPEN_AP_INT_H
#define PG_OPEN_AP_INT_H

template <int W, bool S> struct ap_int_base;

namespace ap_detail {

constexpr int max(int a, int b) { return a > b ? a : b; }
constexpr int min(int a, int b) { return a < b ? a : b; }

template <int Bits, int = (Bits > 32) + (Bits > 64) + (Bits > 128)> struct storage {
#ifdef __clang__
  typedef _BitInt((Bits + 63) / 64 * 64) type;
  typedef unsigned _BitInt((Bits + 63) / 64 * 64) bits;
#endif
};
template <int Bits> struct storage<Bits, 2> {
  typedef __int128 type;
  typedef unsigned __int128 bits;
};
template <int Bits> struct storage<Bits, 1> {
  typedef long long type;
  typedef unsigned long long bits;
};
template <int Bits> struct storage<Bits, 0> {
  typedef int type;
  typedef unsigned bits;
};

// What x[i] and x.range() give. They are types of their own because AMD's differ from integers.
struct bit {
  bool set;
  constexpr operator bool() const { return set; }
  constexpr bool to_bool() const { return set; }
  constexpr bool operator~() const { return !set; }
};
template <int W> struct slice : ap_int_base<W, false> {
  constexpr slice(ap_int_base<W, false> bits) : ap_int_base<W, false>(bits) {}
  constexpr unsigned long long operator~() const { return ~this->to_uint64(); }
  // These would need the slice's own width, which is not part of its type.
  void operator-() const = delete;
  void and_reduce() const = delete;
  void length() const = delete;
};

// The same of a variable, to which an assignment writes.
template <int W, bool S> struct bit_of;
template <int W, bool S> struct slice_of;

#ifdef PG_LOWERING
inline void negative_divisor() { __builtin_trap(); }
#else
inline void negative_divisor() {}
#endif

template <class T> struct real {};
template <> struct real<float> { typedef void type; };
template <> struct real<double> { typedef void type; };

// The width and signedness that an operand counts as.
template <class T, bool = __is_enum(T)> struct operand {};
template <int W, bool S> struct operand<ap_int_base<W, S>, false> {
  static const int width = W;
  static const bool sign = S;
  static constexpr auto value(const ap_int_base<W, S>& x) { return x.v; }
};
template <class T, int W> struct builtin {
  static const int width = W;
  static const bool sign = T(-1) < T(0);
  static constexpr T value(T x) { return x; }
};
template <class T> struct operand<T, true> : builtin<decltype(+T()), 8 * sizeof(+T())> {};
template <int W> struct operand<slice<W>, false> : operand<ap_int_base<W, false> > {};
template <int W, bool S> struct operand<slice_of<W, S>, false> : operand<slice<W> > {};
template <> struct operand<bit, false> : builtin<bool, 1> {};
template <int W, bool S> struct operand<bit_of<W, S>, false> : operand<bit> {};
template <> struct operand<bool, false> : builtin<bool, 1> {};
#define AP_BUILTIN(T) template <> struct operand<T, false> : builtin<T, 8 * sizeof(T)> {};
AP_BUILTIN(char) AP_BUILTIN(signed char) AP_BUILTIN(unsigned char)
AP_BUILTIN(short) AP_BUILTIN(unsigned short) AP_BUILTIN(int) AP_BUILTIN(unsigned)
AP_BUILTIN(long) AP_BUILTIN(unsigned long) AP_BUILTIN(long long) AP_BUILTIN(unsigned long long)
#undef AP_BUILTIN

// Two operands, of which one at least is ours: enums among themselves keep C's rules.
template <bool> struct only_if {};
template <> struct only_if<true> { typedef void type; };
template <class A, class B, class = typename only_if<__is_class(A) || __is_class(B)>::type,
          int WA = operand<A>::width, int WB = operand<B>::width>
struct pair {
  static const bool SA = operand<A>::sign, SB = operand<B>::sign;
  static const int common = max(WA + (SB && !SA), WB + (SA && !SB));
  typedef ap_int_base<common, SA || SB> logic;
  typedef ap_int_base<common + 1, SA || SB> sum;
  typedef ap_int_base<common + 1, true> difference;
  typedef ap_int_base<WA + WB, SA || SB> product;
  typedef ap_int_base<WA + SB, SA || SB> quotient;
  typedef ap_int_base<min(WA, WB + (SA && !SB)), SA> remainder;

  // As in C, a signed number is compared as unsigned with one of 32 bits or more and no narrower.
  static const bool as_unsigned = SA != SB && max(WA, WB) >= 32 && (SA ? WB >= WA : WA >= WB);
  // AMD's == departs from that for equal widths under 64 bits, which it compares by value.
  static const bool by_bits = as_unsigned && (WA != WB || WA >= 64);
  typedef ap_int_base<by_bits ? max(WA, WB) : common, !by_bits && (SA || SB)> compared;
  static constexpr bool less(A a, B b) {
    typedef storage<common + !(SA || SB)> wide;
    typename wide::type x = operand<A>::value(a), y = operand<B>::value(b);
    return as_unsigned ? typename wide::bits(x) < typename wide::bits(y) : x < y;
  }
};

template <bool, class T> struct pick { typedef T type; };
template <class T> struct pick<true, T> { typedef unsigned long long type; };

}  // namespace ap_detail

#define AP_EACH_OPERATOR(f) f(+) f(-) f(*) f(/) f(%) f(&) f(|) f(^) f(<<) f(>>)

template <int W, bool S> struct ap_int_base {
  static const int width = W;
  typedef typename ap_detail::storage<W + !S>::type value_type;
  typedef typename ap_detail::storage<W + !S>::bits bits_type;
  value_type v;

  ap_int_base() = default;
  template <class T, class O = ap_detail::operand<T>, int = O::width>
  constexpr ap_int_base(T x)
      : v((S ? O::width + !O::sign <= W : !O::sign && O::width <= W) ? value_type(O::value(x))
                                                                     : wrap(O::value(x))) {}

  // Rounds towards zero. The lowering takes it only where the compiler can work it out.
  template <class T, class = typename ap_detail::real<T>::type>
  constexpr ap_int_base(T x) : v(wrap((long long)x)) {}

  // For a value that is known to fit.
  static constexpr ap_int_base exactly(value_type x) {
    ap_int_base result{};
    result.v = x;
    return result;
  }
  template <int V, bool T> static constexpr ap_int_base exactly(const ap_int_base<V, T>& x) {
    return exactly(value_type(x.v));  // its own conversion keeps only 64 bits
  }
  static constexpr value_type wrap(bits_type x) {
    const int spare = 8 * sizeof(bits_type) - W;
    return S ? value_type(x << spare) >> spare : value_type(x << spare >> spare);
  }

  constexpr operator typename ap_detail::pick<(W + !S > 64), value_type>::type() const {
#ifdef PG_LOWERING
    return wrap(v);  // changes nothing, but shows the lowering how far an array index can reach
#else
    return v;
#endif
  }
  constexpr int to_int() const { return v; }
  constexpr unsigned to_uint() const { return v; }
  constexpr long long to_int64() const { return v; }
  constexpr unsigned long long to_uint64() const { return v; }
  constexpr bool to_bool() const { return v != 0; }
  constexpr int length() const { return W; }
  constexpr bool operator!() const { return v == 0; }
  constexpr ap_int_base operator~() const { return exactly(wrap(~v)); }
  constexpr bool or_reduce() const { return v != 0; }
  constexpr bool and_reduce() const { return v == wrap(-1); }
  constexpr bool xor_reduce() const {
    static_assert(!S, "AMD's xor_reduce miscounts a negative number: cast it to ap_uint");
    bool odd = false;
    for (int i = 0; i < W; ++i) odd ^= test(i);
    return odd;
  }

  constexpr bool test(int bit) const { return v >> bit & 1; }
  constexpr bool get_bit(int bit) const { return test(bit); }
  void set_bit(int bit, bool to) { set_bits(bit, bit, to); }
  void set(int bit) { set_bit(bit, true); }
  void clear(int bit) { set_bit(bit, false); }

  // Those of a constant or a temporary are const, which refuses an assignment.
  constexpr const ap_detail::bit operator[](int bit) const& { return {test(bit)}; }
  constexpr const ap_detail::slice<W> range(int high = W - 1, int low = 0) const& {
    return high < low ? mirrored().bits(W - 1 - high, W - 1 - low) : bits(high, low);
  }
  constexpr const ap_detail::slice<W> operator()(int high, int low) const& { return range(high, low); }
  constexpr ap_detail::bit_of<W, S> operator[](int bit) & { return {*this, bit}; }
  constexpr ap_detail::slice_of<W, S> range(int high = W - 1, int low = 0) & { return {*this, high, low}; }
  constexpr ap_detail::slice_of<W, S> operator()(int high, int low) & { return {*this, high, low}; }

  // A range's ends are not checked: what keeps these shifts in bounds is that high >= low.
  __attribute__((no_sanitize("shift"))) void set_bits(int high, int low, bits_type to) {
    const bits_type mask = bits_type(-1) >> (8 * sizeof(bits_type) - 1 - (high - low)) << low;
    v = wrap((v & ~mask) | (to << low & mask));
  }
  __attribute__((no_sanitize("shift"))) constexpr ap_int_base<W, false> bits(int high, int low) const {
    typedef ap_int_base<W, false> U;
    const typename U::bits_type ones = U::wrap(-1);
    return U::exactly((U(*this).v >> low) & (ones >> (W - 1 - (high - low))));
  }
  constexpr ap_int_base mirrored() const {
    bits_type result = 0;
    for (int i = 0; i < W; ++i) result = result << 1 | (bits_type(v) >> i & 1);
    return exactly(wrap(result));
  }

  // Shifts keep the width, and a negative count shifts the other way.
  constexpr ap_int_base shifted_left(unsigned n) const {
    return exactly(n >= W ? 0 : wrap(bits_type(v) << n));
  }
  constexpr ap_int_base shifted_right(unsigned n) const {
    return exactly(n >= W ? -value_type(v < 0) : v >> n);
  }
  template <class T> constexpr ap_int_base operator<<(T n) const {
    return n < 0 ? shifted_right(-n) : shifted_left(n);
  }
  template <class T> constexpr ap_int_base operator>>(T n) const {
    return n < 0 ? shifted_left(-n) : shifted_right(n);
  }
  constexpr auto operator-() const { return false - *this; }
  constexpr ap_int_base operator+() const { return *this; }

#define AP_ASSIGN(op) \
  template <class T> ap_int_base& operator op##=(T x) { return *this = *this op x; }
  AP_EACH_OPERATOR(AP_ASSIGN)
#undef AP_ASSIGN
  ap_int_base& operator++() { return *this += true; }
  ap_int_base& operator--() { return *this -= true; }
  const ap_int_base operator++(int) { ap_int_base old = *this; ++*this; return old; }
  const ap_int_base operator--(int) { ap_int_base old = *this; --*this; return old; }
};

namespace ap_detail {

template <int W, bool S> struct bit_of : bit {
  ap_int_base<W, S>& whole;
  int index;

  constexpr bit_of(ap_int_base<W, S>& whole, int index)
      : bit{whole.test(index)}, whole(whole), index(index) {}
  constexpr bit_of(const bit_of&) = default;
  bit_of& operator=(const bit_of& x) { return *this = x.set; }
  template <class T, int = operand<T>::width> bit_of& operator=(T x) {
    whole.set_bit(index, set = operand<T>::value(x) != 0);
    return *this;
  }
};

template <int W, bool S> struct slice_of : slice<W> {
  typedef ap_int_base<W, false> unsigned_t;
  ap_int_base<W, S>& whole;
  int high, low;

  constexpr slice_of(ap_int_base<W, S>& whole, int high, int low)
      : slice<W>(ap_int_base<W, S>(whole).range(high, low)), whole(whole), high(high), low(low) {}
  constexpr slice_of(const slice_of&) = default;
  slice_of& operator=(const slice_of& x) { return *this = unsigned_t(x); }
  template <class T, int = operand<T>::width>
  __attribute__((no_sanitize("shift"))) slice_of& operator=(T x) {
    if (high >= low) whole.set_bits(high, low, unsigned_t(x).v);
    else whole.set_bits(low, high, unsigned_t(x).mirrored().v >> (W - 1 - (low - high)));
    this->v = whole.range(high, low).v;
    return *this;
  }
  // Inherited, these would change a copy. Some of AMD's change bits outside the range.
#define AP_REFUSE(op) template <class T> void operator op##=(T) = delete;
  AP_EACH_OPERATOR(AP_REFUSE)
#undef AP_REFUSE
  void operator++() = delete;
  void operator--() = delete;
};

}  // namespace ap_detail
#undef AP_EACH_OPERATOR

template <int W> using ap_int = ap_int_base<W, true>;
template <int W> using ap_uint = ap_int_base<W, false>;

#define AP_ARITHMETIC(op, kind)                                              \
  template <class A, class B, class R = typename ap_detail::pair<A, B>::kind> \
  constexpr R operator op(A a, B b) {                                        \
    typedef typename R::value_type V;                                        \
    return R::exactly(V(ap_detail::operand<A>::value(a))                     \
                          op V(ap_detail::operand<B>::value(b)));            \
  }
AP_ARITHMETIC(+, sum) AP_ARITHMETIC(-, difference) AP_ARITHMETIC(*, product)
AP_ARITHMETIC(&, logic) AP_ARITHMETIC(|, logic) AP_ARITHMETIC(^, logic)
#undef AP_ARITHMETIC

#define AP_COMPARISON(op, result)                                   \
  template <class A, class B, class P = ap_detail::pair<A, B> >     \
  constexpr bool operator op(A a, B b) { return result; }
AP_COMPARISON(==, typename P::compared(a).v == typename P::compared(b).v)
AP_COMPARISON(!=, typename P::compared(a).v != typename P::compared(b).v)
AP_COMPARISON(<, P::less(a, b))
AP_COMPARISON(>=, !P::less(a, b))
AP_COMPARISON(>, (ap_detail::pair<B, A>::less(b, a)))
AP_COMPARISON(<=, !(ap_detail::pair<B, A>::less(b, a)))
#undef AP_COMPARISON

// Both round towards zero. Mixed signs are refused where AMD's answer is not the arithmetic one.
#define AP_DIVISION(op, kind)                                                                  \
  template <class A, class B, class P = ap_detail::pair<A, B> >                                \
  constexpr typename P::kind operator op(A a, B b) {                                           \
    typedef ap_detail::operand<A> X;                                                           \
    typedef ap_detail::operand<B> Y;                                                           \
    static_assert(!X::sign || Y::sign || X::width >= Y::width,                                 \
                  "a signed number is divided by a wider unsigned one: make that signed too"); \
    const typename P::difference::value_type x = X::value(a), y = Y::value(b);                 \
    if (!X::sign && y < 0) ap_detail::negative_divisor();                                      \
    return P::kind::exactly(y ? x op y : 0); /* 0 must not stop the emulator */                \
  }
AP_DIVISION(/, quotient) AP_DIVISION(%, remainder)
#undef AP_DIVISION

// (a, b) joins whole variables. Left undeclared for other operands, it would be C's own comma.
template <class A, class B, class = ap_detail::pair<A, B> > void operator,(A, B) = delete;
template <int WA, bool SA, int WB, bool SB>
constexpr const ap_uint<WA + WB> operator,(ap_int_base<WA, SA> a, ap_int_base<WB, SB> b) {
  return ap_uint<WA + WB>(ap_uint<WA>(a)) << WB | ap_uint<WB>(b);
}

#endif
