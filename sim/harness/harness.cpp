// Clocks a verilated core: AXI-Stream sources and sinks, and an AXI-Lite master.
// pulsegate.flows.harness drives it through the C functions at the end.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <random>
#include <string>
#include <vector>

#include "verilated.h"
#include "verilated_syms.h"

VerilatedModel* new_model(VerilatedContext*);
void evaluate(VerilatedModel*);
void delete_model(VerilatedModel*);

namespace {

const int REGISTER_CLOCKS = 1000;  // an access that takes longer has hung

// Verilator holds a port in the smallest integer that fits, or else in 32-bit words. We take it in
// limbs of 64 bits, the low one first.
struct Port {
  char* address = nullptr;
  int bits = 0;

  int limbs() const { return (bits + 63) / 64; }
  uint64_t mask(int limb = 0) const { return ~0ull >> std::max(0, 64 * (limb + 1) - bits); }
  uint64_t get(int limb = 0) const {
    const int left = bits - 64 * limb;
    const char* at = address + 8 * limb;
    return left > 32 ? load<uint64_t>(at) : left > 16 ? load<uint32_t>(at)
         : left > 8  ? load<uint16_t>(at) : left > 0  ? load<uint8_t>(at) : 0;
  }
  void set(uint64_t value, int limb = 0) const {
    const int left = bits - 64 * limb;
    char* at = address + 8 * limb;
    if (left > 32) store<uint64_t>(at, value & mask(limb));
    else if (left > 16) store<uint32_t>(at, value & mask(limb));
    else if (left > 8) store<uint16_t>(at, value & mask(limb));
    else if (left > 0) store<uint8_t>(at, value & mask(limb));
  }

  template <class T> static T load(const char* at) {
    T value;
    std::memcpy(&value, at, sizeof value);
    return value;
  }
  template <class T> static void store(char* at, T value) { std::memcpy(at, &value, sizeof value); }
};

struct Stream {
  std::string name;
  bool source;
  Port data, valid, ready, last, keep, strobe;
  std::deque<int64_t> queue;  // a source's beats to send: each its limbs, then TLAST
  std::deque<int64_t> due;    // the earliest clock of each, if they are timed
  std::deque<int64_t> moved;  // beats that crossed and are not yet fetched: the same, then the clock
  bool waiting = false;       // TVALID was high at the last edge, and TREADY was not
  std::vector<int64_t> offered;
  int64_t stalls = 0;
  double pause_share = 0;
  int64_t burst = 1, until_draw = 0;
  bool paused = false;
  bool started = false;         // a beat has crossed since the reset
  double period = 0, next = 0;  // a source that is an ADC: its clocks a beat, and when one is due

  int64_t beats_queued() const { return queue.size() / (data.limbs() + 1); }
  int64_t beats_moved() const { return moved.size() / (data.limbs() + 2); }
};

struct Harness {
  VerilatedContext context;
  VerilatedModel* model = nullptr;
  std::mt19937_64 random;
  std::vector<Stream> streams;
  Port clock_port, reset_port;
  int64_t clock = 0, last_movement = 0;
  std::string error;

  Port port(const std::string& name) {
    const VerilatedScope* top = context.scopeFind("TOP");
    const VerilatedVar* variable = top ? top->varFind(name.c_str()) : nullptr;
    if (!variable) {
      fail("the RTL has no port " + name);
      return {};
    }
    return {static_cast<char*>(variable->datap()), int(variable->entBits())};
  }
  Port control(const std::string& signal) { return port("s_axi_control_" + signal); }

  void fail(const std::string& message) {
    if (error.empty()) error = message;
  }
  void violation(const Stream& stream, const char* rule) {
    fail(stream.name + " broke the AXI-Stream rules at clock " + std::to_string(clock) + ": " + rule);
  }

  void drive(Stream& stream) {
    if (stream.pause_share > 0 && --stream.until_draw < 0) {
      stream.paused = (random() >> 11) * 0x1p-53 < stream.pause_share;
      stream.until_draw = stream.burst - 1;
    }
    if (!stream.source) return stream.ready.set(!stream.paused);
    if (stream.waiting) return;
    const int64_t earliest = stream.due.empty() ? int64_t(stream.next) : stream.due.front();
    const bool offer = !stream.paused && !stream.queue.empty() && clock >= earliest;
    stream.valid.set(offer);
    // Noise between beats shows a core that looks at TDATA or TLAST without TVALID.
    const int limbs = stream.data.limbs();
    for (int i = 0; i < limbs; ++i)
      stream.data.set(offer ? stream.queue[i] : clock * 0x9E3779B97F4A7C15ull >> 7, i);
    stream.last.set(offer ? stream.queue[limbs] : clock >> 1);
  }

  void sample(Stream& stream) {
    if (!stream.valid.get()) {
      if (stream.waiting) violation(stream, "TVALID fell before the beat was taken");
      return;
    }
    const int limbs = stream.data.limbs();
    for (int i = 0; i <= limbs; ++i) {
      const int64_t seen = i < limbs ? stream.data.get(i) : stream.last.get();
      if (stream.waiting && seen != stream.offered[i])
        violation(stream, "the beat changed before it was taken");
      stream.offered[i] = seen;
    }
    for (int i = 0; i < stream.keep.limbs(); ++i)
      if (stream.keep.get(i) != stream.keep.mask(i)) violation(stream, "TKEEP is not all ones");
    stream.waiting = !stream.ready.get();
    stream.stalls += stream.waiting && (stream.started || !stream.period);
    if (stream.waiting) return;
    if (stream.period) stream.next = (stream.started ? stream.next : clock) + stream.period;
    stream.started = true;
    if (!stream.due.empty()) stream.due.pop_front();
    for (const int64_t word : stream.offered) {
      stream.moved.push_back(word);
      if (stream.source) stream.queue.pop_front();
    }
    stream.moved.push_back(clock);
    last_movement = clock;
  }

  // A clock is two halves; between them the ports show what the rising edge will see.
  void fall() {
    for (Stream& stream : streams) drive(stream);
    clock_port.set(0);
    evaluate(model);
  }
  void rise() {
    if (reset_port.get())
      for (Stream& stream : streams) sample(stream);
    clock_port.set(1);
    evaluate(model);
    ++clock;
  }

  void reset(int64_t clocks) {
    for (Stream& stream : streams) {
      stream.queue.clear();
      stream.due.clear();
      stream.moved.clear();
      stream.waiting = stream.started = false;
      stream.next = 0;
    }
    for (const char* signal : {"AWVALID", "WVALID", "BREADY", "ARVALID", "RREADY"})
      control(signal).set(0);
    reset_port.set(0);
    for (int i = 0; i < clocks; ++i) fall(), rise();
    reset_port.set(1);
  }

  // Raise our side of each AXI-Lite channel until its handshake. Returns the read data.
  uint32_t access(std::vector<std::pair<Port, Port>> channels, Port response) {
    const Port read_data = control("RDATA");
    for (auto& channel : channels) channel.first.set(1);
    for (int i = 0; i < REGISTER_CLOCKS; ++i) {
      fall();
      std::vector<Port> done;
      for (auto& channel : channels)
        if (channel.first.get() && channel.second.get()) done.push_back(channel.first);
      const bool answered = channels.back().second.get();
      const uint32_t data = read_data.get();
      if (answered && response.get()) fail("an AXI-Lite access was answered with an error");
      rise();
      for (const Port& ours : done) ours.set(0);
      if (!answered) continue;
      for (auto& channel : channels)
        if (channel.first.get()) fail("an AXI-Lite access was answered before it was taken");
      return data;
    }
    fail("an AXI-Lite access was not answered");
    return 0;
  }
};

}  // namespace

extern "C" {

// Memory files are read from the working directory during this call.
Harness* harness_open(int64_t seed, const char* plus_argument) {
  Harness* harness = new Harness;
  const char* arguments[] = {"harness", plus_argument};
  harness->context.commandArgs(2, arguments);
  harness->context.threads(1);
  harness->context.randReset(2);
  harness->context.randSeed(int(seed % 0x7FFFFFFF) + 1);  // 0 would ask for the time of day
  harness->random.seed(seed);
  harness->model = new_model(&harness->context);
  harness->clock_port = harness->port("ap_clk");
  harness->reset_port = harness->port("ap_rst_n");
  harness->reset_port.set(0);
  evaluate(harness->model);
  return harness;
}

void harness_close(Harness* harness) {
  Verilated::threadContextp(&harness->context);
  delete_model(harness->model);
  delete harness;
}

const char* harness_error(Harness* harness) {
  Verilated::threadContextp(&harness->context);
  return harness->error.c_str();
}

void harness_add_stream(Harness* harness, const char* name, int64_t source, int64_t framed) {
  Stream stream;
  stream.name = name;
  stream.source = source;
  stream.data = harness->port(stream.name + "_TDATA");
  stream.valid = harness->port(stream.name + "_TVALID");
  stream.ready = harness->port(stream.name + "_TREADY");
  if (framed) {
    stream.last = harness->port(stream.name + "_TLAST");
    stream.keep = harness->port(stream.name + "_TKEEP");
    stream.strobe = harness->port(stream.name + "_TSTRB");
  }
  for (int i = 0; source && i < stream.keep.limbs(); ++i)
    stream.keep.set(~0ull, i), stream.strobe.set(~0ull, i);
  stream.offered.resize(stream.data.limbs() + 1);
  harness->streams.push_back(stream);
}

void harness_reset(Harness* harness, int64_t clocks) { harness->reset(clocks); }

void harness_throttle(Harness* harness, int64_t index, double share, int64_t burst) {
  Stream& stream = harness->streams[index];
  stream.pause_share = share;
  stream.burst = burst;
  stream.until_draw = 0;
  stream.paused = false;
}

void harness_as_adc(Harness* harness, int64_t index, double period) {
  harness->streams[index].period = period;
}

void harness_send(Harness* harness, int64_t index, const int64_t* data, const bool* last,
                  int64_t count) {
  Stream& stream = harness->streams[index];
  for (int64_t i = 0; i < count; ++i) {
    for (int limb = 0; limb < stream.data.limbs(); ++limb) stream.queue.push_back(*data++);
    stream.queue.push_back(last[i]);
  }
}

void harness_time(Harness* harness, int64_t index, const int64_t* clocks, int64_t count) {
  std::deque<int64_t>& due = harness->streams[index].due;
  due.resize(harness->streams[index].beats_queued() - count);
  due.insert(due.end(), clocks, clocks + count);
}

// Run for `clocks`, or until stream `index`, if there is one, has `beats` to fetch.
void harness_run(Harness* harness, int64_t clocks, int64_t index, int64_t beats) {
  for (int64_t i = 0; i < clocks && harness->error.empty(); ++i) {
    if (index >= 0 && harness->streams[index].beats_moved() >= beats) return;
    harness->fall();
    harness->rise();
  }
}

void harness_fetch(Harness* harness, int64_t index, int64_t* rows, int64_t beats) {
  std::deque<int64_t>& moved = harness->streams[index].moved;
  const int64_t words = beats * (harness->streams[index].data.limbs() + 2);
  std::copy_n(moved.begin(), words, rows);
  moved.erase(moved.begin(), moved.begin() + words);
}

int64_t harness_queued(Harness* harness, int64_t index) { return harness->streams[index].beats_queued(); }
int64_t harness_moved(Harness* harness, int64_t index) { return harness->streams[index].beats_moved(); }
int64_t harness_stalls(Harness* harness, int64_t index) { return harness->streams[index].stalls; }
int64_t harness_clock(Harness* harness) { return harness->clock; }
int64_t harness_last_movement(Harness* harness) { return harness->last_movement; }

void harness_write(Harness* harness, int64_t offset, int64_t value) {
  auto port = [&](const char* signal) { return harness->control(signal); };
  port("AWADDR").set(offset);
  port("WDATA").set(value);
  port("WSTRB").set(0xF);
  harness->access({{port("AWVALID"), port("AWREADY")},
                   {port("WVALID"), port("WREADY")},
                   {port("BREADY"), port("BVALID")}},
                  port("BRESP"));
}

int64_t harness_read(Harness* harness, int64_t offset) {
  auto port = [&](const char* signal) { return harness->control(signal); };
  port("ARADDR").set(offset);
  return harness->access({{port("ARVALID"), port("ARREADY")}, {port("RREADY"), port("RVALID")}},
                         port("RRESP"));
}
}
