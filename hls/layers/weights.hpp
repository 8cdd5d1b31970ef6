// Where `matvec` and `dot` get their weights: from ROM, or from a RAM with a bank for each channel.
//
// The weights are ROWS x WIDTH. Each step takes LANES of one row, and each pass through the rows
// the next LANES. `finish` says that the biases of the bank in use are about to be needed.
#ifndef PG_WEIGHTS_HPP
#define PG_WEIGHTS_HPP
#include "jobs.hpp"

namespace pg {

// C: ROWS, WIDTH, LANES; weight(pass * ROWS + row, lane) and bias(output), zero-padded to whole passes.
template <class C> struct weight_rom {
  cycle<(C::WIDTH + C::LANES - 1) / C::LANES * C::ROWS> row;

  struct row_t {
    unsigned at;
    decltype(C::weight(0, 0)) operator[](int lane) const {
#pragma HLS INLINE
      return C::weight(at, lane);
    }
  };

  bool ready() const { return true; }
  bool last_row() const { return row.last(); }
  row_t next_row() {
#pragma HLS INLINE
    const row_t weights = {unsigned(row.index)};
    row.advance();
    return weights;
  }
#ifdef PG_NATIVE
  row_t row_of(int pass, int at) const { return {unsigned(pass * C::ROWS + at)}; }
  void end_vector() {}
#endif
  void finish() {}
  decltype(C::bias(0)) bias(unsigned output) const {
#pragma HLS INLINE
    return C::bias(output);
  }
};

// Goes through Rows addresses once for each of Sharers, and then through the next ones.
template <class Address, int Rows, int Sharers, int Rounds> struct row_walk {
  Address address = 0;
  cycle<Rows> row;
  cycle<Sharers> sharer;
  cycle<Rounds> round;

  // True after Rounds times through the rows.
  bool advance() {
#pragma HLS INLINE
    const bool turns = row.advance(), again = turns && !sharer.advance();
    const bool ends = turns && round.advance();
    address = ends ? Address(0) : Address(address + (again ? 1 - Rows : 1));
    if (ends) sharer = cycle<Sharers>();
    return ends;
  }
};

// A load holds every row's first PER_WORD weights, a word a row, then every row's next ones, and
// at last a word for each bias. That order does not depend on LANES.
// C: ROWS, WIDTH; LANES, which is WIDTH, or a multiple or a divisor of PER_WORD; weight_t, bias_t;
//    BIASES, 0 if there are none; BANKS; VECTORS, how often an item takes all the weights.
template <class C> struct weight_ram {
  typedef typename C::weight_t weight_t;
  static const int PER_WORD = C::PER_WORD, ROW_WORDS = (C::WIDTH + PER_WORD - 1) / PER_WORD;
  static const int COLUMNS = (C::LANES + PER_WORD - 1) / PER_WORD;  // words that a step reads
  static const int SLICES = larger(PER_WORD / C::LANES, 1);         // passes that share a word
  static const int DEPTH = (ROW_WORDS + COLUMNS - 1) / COLUMNS * C::ROWS;
  static_assert(C::LANES == C::WIDTH || COLUMNS * PER_WORD == SLICES * C::LANES,
                "a pass must take whole words, or an equal part of one");
  typedef ap_uint<PER_WORD * weight_t::width> word_t;
  typedef ap_uint<bits_for(DEPTH)> address_t;

  static weight_t weight_in(word_t word, int part) {
#pragma HLS INLINE
    return word >> (part * weight_t::width);
  }

#ifdef PG_NATIVE
  // A CPU is several times as fast on a row of plain integers.
  weight_t cells[C::BANKS * DEPTH][COLUMNS * PER_WORD];
  typedef const weight_t* row_t;
  row_t read(unsigned at, int part) const { return cells[at] + part * C::LANES; }
  row_t row_of(int pass, int at) const {
    return read(order.bank * DEPTH + pass / SLICES * C::ROWS + at, pass % SLICES);
  }
  void end_vector() { order.working = !vector.advance(); }
  void write(unsigned at, int to, word_t word) {
    for (int part = 0; part < PER_WORD; ++part) cells[at][to * PER_WORD + part] = weight_in(word, part);
  }
#else
  ram<word_t, C::BANKS * DEPTH> columns[COLUMNS];
  struct row_t {
    word_t words[COLUMNS];
    weight_t operator[](int lane) const {
#pragma HLS INLINE
      return weight_in(words[lane / PER_WORD], lane % PER_WORD);
    }
  };
  row_t read(unsigned at, ap_uint<bits_for(SLICES - 1)> part) const {
#pragma HLS INLINE
    row_t weights;
    for (int from = 0; from < COLUMNS; ++from) {
#pragma HLS UNROLL
      const word_t word = columns[from].read(at);
      weights.words[from] = word;
      for (int later = 1; later < SLICES; ++later) {
#pragma HLS UNROLL
        if (part == later) weights.words[from] = word >> (later * C::LANES * weight_t::width);
      }
    }
    return weights;
  }
  void write(unsigned at, ap_uint<bits_for(COLUMNS - 1)> to, word_t word) {
#pragma HLS INLINE
    for (int each = 0; each < COLUMNS; ++each) {
#pragma HLS UNROLL
      if (to == each) columns[each].write(at, word);
    }
  }
#endif

  ram<typename C::bias_t, larger(C::BANKS * C::BIASES, 1)> biases;
  job_order<C::BANKS> order;
  ap_uint<bits_for(C::BANKS - 1)> bias_bank = 0;
  // Reading and loading never overlap. Each has its own counters, which keeps their feedback short.
  row_walk<address_t, C::ROWS, SLICES, (C::WIDTH + C::LANES - 1) / C::LANES> reading;
  row_walk<address_t, C::ROWS, COLUMNS, ROW_WORDS> writing;
  cycle<C::VECTORS> vector;
  cycle<larger(C::BIASES, 1)> loaded_bias;
  bool on_biases = false;

  bool ready() const { return order.working; }
  bool last_row() const { return reading.row.last() && reading.round.last(); }
  row_t next_row() {
#pragma HLS INLINE
    const row_t weights = read(order.bank * DEPTH + reading.address, reading.sharer.index);
    if (reading.advance() && vector.advance()) order.working = false;
    return weights;
  }
  void finish() {
#pragma HLS INLINE
    bias_bank = order.bank;
  }
  typename C::bias_t bias(unsigned output) const {
#pragma HLS INLINE
    return C::BIASES ? biases.read(bias_bank * C::BIASES + output) : typename C::bias_t(0);
  }

  // Ends a step. `idle`: no bias is still needed. Returns false if there was nothing to do.
  bool serve(hls::stream<job::beat_t>& jobs, hls::stream<load_word_t>& words, bool idle) {
#pragma HLS INLINE
    const bool loads = order.loading && !words.empty();
    if (loads) {
      const load_word_t word = words.read();
      if (C::BIASES && on_biases) {
        biases.write(order.bank * C::BIASES + loaded_bias.index, word);
        on_biases = order.loading = !loaded_bias.advance();
      } else {
        write(order.bank * DEPTH + writing.address, writing.sharer.index, word);
        if (writing.advance()) on_biases = order.loading = C::BIASES > 0;
      }
    }
    return order.advance(jobs, idle) || loads;
  }
};

}  // namespace pg
#endif
