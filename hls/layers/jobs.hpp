// What kernels with weights in RAM do next: take an item with one bank's weights, or load a bank.
// All of them get the same jobs in the same order, so a load falls between the same two items.
#ifndef PG_JOBS_HPP
#define PG_JOBS_HPP
#include "../base.hpp"

namespace pg {

typedef ap_uint<10> bank_t;
typedef ap_int<64> load_word_t;

struct job {
  typedef ap_uint<1 + bank_t::width> beat_t;
  beat_t bits;
  static beat_t pack(bool load, bank_t bank) {
#pragma HLS INLINE
    return concat(ap_uint<1>(load), bank);
  }
  bool load() const { return bits[bank_t::width]; }
  bank_t bank() const { return bits; }
};

// A part of such a kernel, which clears `working` or `loading` when it has done.
template <int Banks> struct job_order {
  job::beat_t next = 0;
  ap_uint<bits_for(Banks - 1)> bank = 0;
  bool fetched = false, working = false, loading = false;

  // Ends a step. A job is fetched ahead, so that no feedback starts at the FIFO.
  bool advance(hls::stream<job::beat_t>& jobs, bool may_load = true) {
#pragma HLS INLINE
    const bool begins = fetched && !working && !loading && (may_load || !job{next}.load());
    const bool fetches = !fetched && !jobs.empty();
    if (begins) {
      if (Banks > 1) bank = job{next}.bank();
      loading = job{next}.load();
      working = !loading;
    }
    if (fetches) next = jobs.read();
    fetched = fetches || (fetched && !begins);
    return begins || fetches;
  }
};

// So many values for each bank, a word of a load for each. A part of a kernel of your own.
template <class T, int Words, int Banks> struct banked_table {
  ram<T, Banks * Words> values;
  job_order<Banks> order;
  cycle<Words> loaded;

  T read(unsigned at) const {
#pragma HLS INLINE
    return values.read(order.bank * Words + at);
  }
  // Ends a step. Returns false if there was nothing to do.
  bool serve(hls::stream<job::beat_t>& jobs, hls::stream<load_word_t>& words) {
#pragma HLS INLINE
    const bool loads = order.loading && !words.empty();
    if (loads) {
      values.write(order.bank * Words + loaded.index, words.read());
      order.loading = !loaded.advance();
    }
    return order.advance(jobs) || loads;
  }
};

// In:   the bank of each load that is ready, and of each item. Items go first, once every bank has
//       been loaded. An item for a bank that does not exist gets the last one, and is counted.
// Out:  their jobs, on each of `Jobs`, which are all job::beat_t.
// Rate: a job a clock. C: BANKS.
template <class C, class... Jobs> struct dispatcher {
  cycle<C::BANKS> first_loads;
  ap_uint<32> strays = 0;
  bool loaded = false;

  bool step(hls::stream<bank_t>& requests, hls::stream<typename C::channel_t>& items,
            hls::stream<Jobs>&... jobs, ap_uint<32>& channels_unknown) {
#pragma HLS INLINE
    const bool works = loaded && !items.empty(), loads = !works && !requests.empty();
    bank_t bank = 0;
    if (works) {
      const typename C::channel_t channel = items.read();
      bank = clamp<bank_t, 0, C::BANKS - 1>(channel);
      strays += bank != channel;
    }
    if (loads) {
      bank = requests.read();
      if (first_loads.advance()) loaded = true;
    }
    channels_unknown = strays;
    if (!works && !loads) return false;
    const bool written[] = {(jobs.write(job::pack(loads, bank)), true)...};
    return written[0];
  }
};

// Passes a network's input on, a beat a clock, and announces each item as one for bank 0.
// C: in_t; BEATS of an item.
template <class C> struct item_counter {
  cycle<C::BEATS> beat;
  bool first = true;

  bool step(hls::stream<typename C::in_t>& in, hls::stream<typename C::in_t>& out,
            hls::stream<ap_uint<1> >& items) {
#pragma HLS INLINE
    if (in.empty()) return false;
    out.write(in.read());
    if (first) items.write(0);
    first = beat.advance();
    return true;
  }
};

}  // namespace pg
#endif
