// Runs a core's kernels on a CPU: in long bursts for speed, or clock by clock to size the FIFOs.
// The structs marked "shared" are mirrored in pulsegate/firmware/emulator.py.
#ifndef PG_NATIVE_RUNTIME_HPP
#define PG_NATIVE_RUNTIME_HPP
#include <ap_axi_sdata.h>
#include <hls_stream.h>

// For loops over a core's streams and kernels. Unrolled, they take half of its compile time.
#define PG_NOT_UNROLLED __attribute__((minsize))

namespace pg {
namespace native {

typedef long long int64;

struct tap {  // shared: what goes into an input port, or what was seen on any other stream
  const void* codes;  // input: integers of 16, 32 or 64 bits, or limbs for a wider beat
  const bool* lasts;
  int64 code_bytes, count, last_every, fed_before;
  int64 wanted;
  int64* seen;  // output, in limbs: grown here, released by the caller
  bool* seen_last;
  int64 seen_count, depth, kept, peak;
};

struct fault {  // shared: the first kernel that broke the contract of `step`
  enum { NONE, UNDERRUN, OVERRUN, UNREPORTED, ENDLESS, BEYOND_END, DIVIDED };
  int64 kind, kernel, stream, line;
  const char* file;  // with the line, if they are known
};

// A beat as the host holds it: in limbs of 64 bits, the low one first.
template <int W> struct __attribute__((packed)) limbs { _BitInt((W + 63) / 64 * 64) bits; };

template <int W, bool S, class Code> void fill(ap_int_base<W, S>& beat, Code code, bool) { beat = code; }
template <int W, bool S> void fill(ap_int_base<W, S>& beat, limbs<W> code, bool) {
  beat = beat.exactly(beat.wrap(code.bits));
}
template <int W, class Code> void fill(ap_axiu<W, 0, 0, 0>& beat, Code code, bool last) {
  fill(beat.data, code, last);
  beat.keep = beat.strb = -1;
  beat.last = last;
}
template <int W, bool S> limbs<W> code_of(const ap_int_base<W, S>& beat) {
  return {decltype(limbs<W>::bits)(beat.v)};
}
template <int W> limbs<W> code_of(const ap_axiu<W, 0, 0, 0>& beat) { return code_of(beat.data); }
template <int W, bool S> bool last_of(const ap_int_base<W, S>&) { return false; }
template <int W> bool last_of(const ap_axiu<W, 0, 0, 0>& beat) { return beat.last; }

template <class T> void resize(T*& items, int64 count) {
  items = static_cast<T*>(__builtin_realloc(items, count * sizeof(T)));
  if (!items) __builtin_trap();
}

inline int64 least(int64 a, int64 b) { return a < b ? a : b; }

// A stream's buffer. Beats head..tail wait in it, and the reader may take those up to `visible`.
struct channel {
  char* bytes;
  int64 beat_bytes, capacity, head, visible, tail, fed, seen_capacity;
  bool blocked, asked, underrun, overrun;
  tap* host;

  template <class T> T* at(int64 index) { return reinterpret_cast<T*>(bytes) + index; }
  template <class T> hls::stream<T> reader() { return {at<T>(head), at<T>(visible)}; }
  template <class T> hls::stream<T> writer() { return {at<T>(tail), nullptr, blocked}; }
  template <class T> void read_by(const hls::stream<T>& s) {
    head = s.next - at<T>(0);
    underrun |= s.misused;
  }
  template <class T> void written_by(const hls::stream<T>& s) {
    tail = s.next - at<T>(0);
    asked |= s.asked;
    overrun |= s.misused;
  }

  int64 size() const { return tail - head; }
  void grow() { resize(bytes, (capacity *= 2) * beat_bytes); }
  int64 room() {
    if (head >= size() && head > 0) {
      __builtin_memmove(bytes, bytes + head * beat_bytes, size() * beat_bytes);
      tail -= head;
      visible -= head;
      head = 0;
    }
    return capacity - tail;
  }
};

template <class T, class Code> void feed_codes(channel& c, int64 count) {
  const tap& host = *c.host;
  const Code* codes = static_cast<const Code*>(host.codes) + c.fed;
  T* beats = c.at<T>(c.tail);
  for (int64 i = 0; i < count; ++i) fill(beats[i], codes[i], false);
  for (int64 at = 0; at < count * int64(sizeof(Code)); at += 64)  // the next burst's
    __builtin_prefetch(reinterpret_cast<const char*>(codes + count) + at, 0, 2);
  if (host.lasts)
    for (int64 i = 0; i < count; ++i) fill(beats[i], codes[i], host.lasts[c.fed + i]);
  if (const int64 every = host.last_every)
    for (int64 i = every - 1 - (host.fed_before + c.fed) % every; i < count; i += every)
      fill(beats[i], codes[i], true);
}

template <class T> void feed(channel& c, int64 count) {
  const tap& host = *c.host;
  if (!host.codes)
    for (int64 i = 0; i < count; ++i)
      fill(*c.at<T>(c.tail + i), 0, (c.fed + i + 1) % host.last_every == 0);
  else if (host.code_bytes == 2) feed_codes<T, unsigned short>(c, count);
  else if (host.code_bytes == 4) feed_codes<T, unsigned>(c, count);
  else feed_codes<T, decltype(code_of(T()))>(c, count);
  c.fed += count;
  c.tail += count;
}

template <class T> void record(channel& c, int64 from) {
  typedef decltype(code_of(T())) code_t;
  tap& host = *c.host;
  if (host.seen_count + c.tail - from > c.seen_capacity) {
    c.seen_capacity = 2 * (host.seen_count + c.tail - from);
    resize(host.seen, c.seen_capacity * (sizeof(code_t) / 8));
    resize(host.seen_last, c.seen_capacity);
  }
  for (int64 i = from; i < c.tail; ++i, ++host.seen_count) {
    reinterpret_cast<code_t*>(host.seen)[host.seen_count] = code_of(*c.at<T>(i));
    host.seen_last[host.seen_count] = last_of(*c.at<T>(i));
  }
}

struct stream_entry {
  int64 beat_bytes;
  void (*feed)(channel&, int64);  // input ports only
  void (*record)(channel&, int64);
  bool output_port;
};

struct kernel_entry {
  void* (*create)();
  // Returns the steps made, or -1 if one used a stream and then said that it was starved.
  int64 (*run)(void* state, channel*, int64* registers, int64 most_steps);
  bool fork;
  int inputs, outputs;
  const int* streams;  // the inputs, then the outputs
};

// So many calls of `plain_step`, on copies that the compiler can keep in registers.
template <class K, class T, class... Streams>
void run_plain(long, K& kernel, int64 count, hls::stream<T>& in, Streams&... others) {
  [&](K copy, hls::stream<T> source, Streams... cursors) {
#pragma clang loop vectorize(enable) interleave_count(1)
    for (int64 left = count; left > 0; --left) {
      source.end = source.next + 1;
      ((cursors.written = false), ...);
      copy.plain_step(source, cursors...);
    }
    kernel = copy;
    in.next = source.next;
    ((others.next = cursors.next), ...);
  }(kernel, in, others...);
}
// Or one of `plain_run`, for a kernel that has loops of its own or is too large to copy.
template <class K, class T, class... Streams>
auto run_plain(int, K& kernel, int64 count, hls::stream<T>& in, Streams&... others)
    -> decltype(kernel.plain_run(in.next, count, others...)) {
  ((others.many = true), ...);
  kernel.plain_run(in.next, count, others...);
  ((others.many = false), ...);
  in.next += count;
}

// Speeds up a kernel that takes a beat of its first input in nearly every step. Such a kernel may
// offer `plain_steps()`, how many of the next steps need none of its rare work; `is_plain(beat)`;
// and `plain_step(streams...)`, the part of `step` that they do need. With no test for the rare
// work, the compiler can often vectorise the loop. Returns the steps made.
template <class K, class T, class... Streams>
auto glide(int, K& kernel, int64 most, hls::stream<T>& in, Streams&... others)
    -> decltype(kernel.plain_steps(), int64()) {
  const int64 limit = least(least(most, in.end - in.next), kernel.plain_steps());
  int64 count = 0;
  // A block at a time, so that input with many rare beats is not scanned again and again.
  for (int rare = 0; !rare && count < limit;) {
    const int64 end = least(count + 128, limit);
    for (int64 i = count; i < end; ++i) rare += !K::is_plain(in.next[i]);
    if (!rare) count = end;
    else while (K::is_plain(in.next[count])) ++count;
  }
  if (count) run_plain(0, kernel, count, in, others...);
  return count;
}
// Or `burst`, for a kernel that does the work of many steps in another order. It returns how many.
template <class K, class... Streams>
auto glide(int, K& kernel, int64 most, Streams&... streams) -> decltype(kernel.burst(most, streams...)) {
  return kernel.burst(most, streams...);
}
template <class K, class... Streams> int64 glide(long, K&, int64, Streams&...) { return 0; }

struct placement {};

template <class K> void* create() { return new (placement(), __builtin_calloc(1, sizeof(K))) K; }

template <int Streams, int Kernels> struct machine {
  const stream_entry* streams;
  const kernel_entry* kernels;
  int64* registers;
  fault& broken;
  channel channels[Streams];
  void* states[Kernels];
  int64 steps_unfed[Kernels];  // since it last read a beat

  // Far more than a sweep of any RAM that an FPGA holds.
  static const int64 MOST_STEPS_UNFED = 1 << 23;
  static const int MOST_BURSTS = 8;

  PG_NOT_UNROLLED machine(const stream_entry* s, const kernel_entry* k, tap* taps, int64* r, fault* f)
      : streams(s), kernels(k), registers(r), broken(*f), channels(), steps_unfed() {
    for (int i = 0; i < Streams; ++i) {
      channel& c = channels[i];
      c.beat_bytes = s[i].beat_bytes;
      // Grown to twice this. A burst's beats stay in the nearest caches.
      c.capacity = least(1024, 32 + 16384 / c.beat_bytes);
      c.host = taps + i;
      c.grow();
    }
    for (int i = 0; i < Kernels; ++i) states[i] = k[i].create();
  }
  PG_NOT_UNROLLED ~machine() {
    for (channel& c : channels) __builtin_free(c.bytes);
    for (void* state : states) __builtin_free(state);
  }

  // Runs a kernel for at most so many steps, and returns whether it made one.
  PG_NOT_UNROLLED bool advance(int index, int64 most_steps) {
    const kernel_entry& k = kernels[index];
#ifdef PG_GUARDED
    if (__builtin_setjmp(guard.escape)) {
      const int64 kind = guard.divided ? fault::DIVIDED : fault::BEYOND_END;
      if (!broken.kind) broken = {kind, index, 0, guard.place->line, guard.place->file};
      return false;
    }
#endif
    int64 unread = 0;
    for (int i = 0; i < k.inputs; ++i) unread += channels[k.streams[i]].size();
    const int64 steps = k.run(states[index], channels, registers, most_steps);
    for (int i = 0; i < k.inputs; ++i) unread -= channels[k.streams[i]].size();
    steps_unfed[index] = unread ? 0 : steps_unfed[index] + steps;

    for (int i = 0; i < k.inputs + k.outputs; ++i) {
      if (channels[k.streams[i]].underrun) blame(fault::UNDERRUN, index, k.streams[i]);
      if (channels[k.streams[i]].overrun) blame(fault::OVERRUN, index, k.streams[i]);
    }
    if (steps < 0) blame(fault::UNREPORTED, index);
    if (steps_unfed[index] > MOST_STEPS_UNFED) blame(fault::ENDLESS, index);
    return steps > 0;
  }

  void blame(int64 kind, int kernel, int stream = 0) {
    if (!broken.kind) broken = {kind, kernel, stream};
  }

  // Steps every kernel until all are starved. A buffer grows only if nothing else can move.
  // The taps' codes are new on each call; those that no kernel took wait for the next.
  PG_NOT_UNROLLED __attribute__((noinline)) void run() {
    for (channel& c : channels) c.fed = c.seen_capacity = 0;
    do {
      while (sweep() && !broken.kind) {}
    } while (!broken.kind && grow_full_buffers());
  }

  // Returns whether the stream is an input port.
  PG_NOT_UNROLLED bool refill(int index) {
    channel& c = channels[index];
    if (!streams[index].feed) return false;
    streams[index].feed(c, least(c.room(), c.host->count - c.fed));
    c.visible = c.tail;
    return true;
  }

  PG_NOT_UNROLLED bool sweep() {
    bool moved = false;
    for (int i = 0; i < Streams; ++i) {
      channel& c = channels[i];
      refill(i);
      if (streams[i].output_port) c.head = c.tail;
      c.visible = c.tail;
    }
    for (int i = 0; i < Kernels; ++i) {
      const kernel_entry& k = kernels[i];
      const int* outputs = k.streams + k.inputs;
      // A kernel that makes few beats of a port's many gets several bursts, so that sweeps are rare.
      for (int bursts = 1;; ++bursts) {
        int64 steps = MOST_STEPS_UNFED;  // a step writes each stream at most once
        for (int o = 0; o < k.outputs; ++o) steps = least(steps, channels[outputs[o]].room());
        if (!advance(i, steps)) break;
        moved = true;
        if (bursts == MOST_BURSTS || !k.inputs || !refill(k.streams[0])) break;
      }
      for (int o = 0; o < k.outputs; ++o) {
        channel& c = channels[outputs[o]];
        if (c.host->wanted) streams[outputs[o]].record(c, c.visible);
        c.visible = c.tail;
      }
    }
    return moved;
  }

  PG_NOT_UNROLLED bool grow_full_buffers() {
    bool grown = false;
    for (int i = 0; i < Streams; ++i) {
      channel& c = channels[i];
      if (streams[i].feed ? c.fed < c.host->count : c.room() == 0) c.grow(), grown = true;
    }
    return grown;
  }
};

}  // namespace native
}  // namespace pg

inline void* operator new(__SIZE_TYPE__, pg::native::placement, void* where) { return where; }

#endif
