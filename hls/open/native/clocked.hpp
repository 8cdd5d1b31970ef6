// Finds how deep the FIFOs behind forks must be, by running the kernels one step a clock.
//
// Every other FIFO has its real depth. A fork steps whenever one of its branches has room, and
// the others take the overflow. That run is a legal one for FIFOs as deep as the peaks it saw, and
// kernels are deterministic, so no other timing can deadlock them.
#ifndef PG_NATIVE_CLOCKED_HPP
#define PG_NATIVE_CLOCKED_HPP
#include "runtime.hpp"

namespace pg {
namespace native {

template <int Streams, int Kernels> struct clocked : machine<Streams, Kernels> {
  typedef machine<Streams, Kernels> base;
  using base::base;
  using base::channels;
  using base::streams;

  static const int LATENCY = 12;  // of a kernel's pipeline and its FIFO, in clocks
  static const int EXTRA_ITEMS = 2;  // fed beyond those in flight when the first result appears
  int arrivals[LATENCY][Streams];  // the streams on which a beat becomes visible, by clock
  int arriving[LATENCY] = {};
  bool starved[Kernels] = {};

  // Feeds zeros at full rate. Returns false if beats are left that nothing will ever take.
  PG_NOT_UNROLLED __attribute__((noinline)) bool measure(int64 most_items) {
    int64 items = most_items;
    for (int64 clock = 0, quiet = 0; quiet <= LATENCY && !this->broken.kind; ++clock, ++quiet) {
      const int slot = clock % LATENCY;
      while (arriving[slot]) ++channels[arrivals[slot][--arriving[slot]]].visible;
      int64 begun = 0;
      bool answered = false;
      for (int i = 0; i < Streams; ++i) {
        channel& c = channels[i];
        if (streams[i].output_port && c.size()) answered = true, c.head = c.visible = c.tail;
        if (!streams[i].feed) continue;
        if (!c.size() && c.fed < items * c.host->last_every) {
          c.room();
          streams[i].feed(c, 1);
          c.visible = c.tail;
        }
        if (items == most_items && c.fed / c.host->last_every > begun)
          begun = c.fed / c.host->last_every;
      }
      if (answered && items == most_items) items = least(items - 1, begun + EXTRA_ITEMS);
      for (int i = 0; i < Kernels; ++i)
        if (step(i, slot)) quiet = 0;
    }
    for (channel& c : channels)
      if (c.size() > c.host->kept) return false;
    return true;
  }

  PG_NOT_UNROLLED bool step(int index, int slot) {
    const kernel_entry& k = this->kernels[index];
    const int* outputs = k.streams + k.inputs;
    bool woken = !starved[index];
    for (int i = 0; i < k.inputs; ++i)
      woken |= channels[k.streams[i]].visible > channels[k.streams[i]].head;
    for (int o = 0; o < k.outputs; ++o) woken |= channels[outputs[o]].asked;
    if (!woken) return false;

    int stuck = 0;
    for (int o = 0; o < k.outputs; ++o) {
      channel& c = channels[outputs[o]];
      c.blocked = c.size() >= c.host->depth;
      stuck += c.blocked && !c.asked;
    }
    if (k.fork ? stuck == k.outputs : stuck > 0) return false;
    __attribute__((uninitialized)) int64 tails[Streams];
    for (int o = 0; o < k.outputs; ++o) {
      channel& c = channels[outputs[o]];
      if (c.tail == c.capacity && c.room() == 0) c.grow();
      tails[o] = c.tail;
    }
    starved[index] = !this->advance(index, 1);
    for (int o = 0; o < k.outputs; ++o) {
      channel& c = channels[outputs[o]];
      if (c.size() > c.host->peak) c.host->peak = c.size();
      if (c.tail > tails[o] && !streams[outputs[o]].output_port)
        arrivals[slot][arriving[slot]++] = outputs[o];
    }
    return !starved[index];
  }
};

}  // namespace native
}  // namespace pg
#endif
