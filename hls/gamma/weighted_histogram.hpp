// Adds up the weights in each bin, and their squares, which are the bin's variance.
//
// In:   a `tick` a beat.
// Out:  after a frame's last beat, every bin as a `tallied`.
// Rate: a tick a clock, on any bins. Read-out takes a clock a bin, and ticks must wait meanwhile
//       in their stream. After reset the bins are swept clear in the same way.
// Cost: a RAM of Bins x 33 bits; with Squares, a second one and a multiplier.
#ifndef PG_GAMMA_WEIGHTED_HISTOGRAM_HPP
#define PG_GAMMA_WEIGHTED_HISTOGRAM_HPP
#include "beats.hpp"

namespace pg {

// A bin's sums are held here, whatever the order of its ticks. Only a frame that is flagged for its
// rate gets so far.
static const int most_tallied = 1 << 30;

template <class Sum, class Squares> tallied limited(Sum sum, Squares squares) {
#pragma HLS INLINE
  return {clamp<counts_t, -most_tallied, most_tallied>(sum),
          clamp<variance_t, 0, most_tallied>(squares)};
}

// A sum for each bin. It is marked before it can wrap, which keeps a multiplexer out of its loop.
template <class T, int Bins> struct bin_sums {
  typedef ap_uint<T::width + 1> cell_t;
  forwarding_ram<cell_t, Bins> cells;

  // Returns the sum before. To clear it, the term must be 0.
  template <class X> T add(unsigned bin, X term, bool clear) {
#pragma HLS INLINE
    const cell_t cell = cells.read(bin), kept = cell & apart(cell_t(clear ? 0 : -1));
    const T sum = kept;
    const ap_uint<2> top = apart(ap_uint<2>(sum >> 30));
    const ap_uint<1> marked = kept[T::width] | (top[1] != top[0]);
    cells.write(bin, concat(marked, T(sum + apart(term))));
    return cell[T::width] ? T(most_tallied) : T(cell);
  }
};

template <int Bins, bool Squares> struct weighted_histogram {
  typedef ap_uint<Squares ? tallied::beat_t::width : counts_t::width> beat_t;

  bin_sums<counts_t, Bins> sums;
  bin_sums<variance_t, Bins> squares;
  cycle<Bins> sweep;
  bool sweeping = true, cleared = false;
  tick waiting = {0, 0, false, false};  // read in the step before, which keeps the loops short

  bool step(hls::stream<tick::beat_t>& in, hls::stream<beat_t>& out) {
#pragma HLS INLINE
    const tick counted = waiting;
    const bool takes = !sweeping && !counted.last && !in.empty();
    if (!sweeping && !takes && !counted.present && !counted.last) return false;
    waiting = tick{0, 0, false, false};
    if (takes) waiting = tick::unpack(in.read());

    const ap_uint<bits_for(Bins - 1)> bin = counted.bin, address = sweeping ? sweep.index : bin;
    if (sweeping || counted.present) {
      const weight_t weight = counted.weight;  // none is taken during a sweep, so then it is 0
      const ap_uint<29> square = rounded<2 * weight_fraction - variance_fraction>(weight * weight);
      const tallied old = limited(sums.add(address, weight, sweeping),
                                  Squares ? squares.add(address, square, sweeping) : variance_t(0));
      if (sweeping && cleared) out.write(old.pack());
    }
    const bool swept = sweeping && sweep.advance();
    cleared = cleared || swept;
    sweeping = counted.last || (sweeping && !swept);
    return true;
  }
};

// Adds up the bins of the tallies T, which have shared a frame's ticks. A beat a clock.
template <class Cell, class Tallies> struct tally_adder;

template <class Cell, int... T> struct tally_adder<Cell, indices<T...> > {
  bool step(each<T, hls::stream<Cell>&>... in, hls::stream<Cell>& out) {
#pragma HLS INLINE
    bool starved = false;
    (void)in_order{(void(starved |= in.empty()), 0)...};
    if (starved) return false;
    const tallied parts[] = {tallied::unpack(in.read())...};
    ap_int<counts_t::width + bits_for(sizeof...(T))> sum = 0, squares = 0;
    (void)in_order{(void(sum += parts[T].sum), void(squares += parts[T].squares), 0)...};
    out.write(limited(sum, squares).pack());
    return true;
  }
};

}  // namespace pg
#endif
