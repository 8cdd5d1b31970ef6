// A board's shell on Verilator, with a file on its ADC's pins.
//
// Arguments: clocks a bit, ADC clocks a core clock, the file of 16-bit codes, a listening socket.
// The serial pins serve one host after another on the socket. With none, standard input drives the
// processors' AXI port. It ends when that closes.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <deque>
#include <fstream>
#include <string>
#include <vector>

#include "Vtop.h"

namespace {

const int PROCESSOR_CLOCKS = 24;  // between two transactions; a guess at a Zynq's own delay
const int MOST_WAIT_CLOCKS = 1000;

void require(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "the board's AXI port %s\n", what);
  exit(1);
}

class Board {
 public:
  std::deque<uint8_t> to_board;
  std::string to_host;

  Board(VerilatedContext* context, int bit_clocks, double adc_ratio, const char* codes)
      : pins(context), bit_clocks(bit_clocks), adc_ratio(adc_ratio) {
    std::ifstream file(codes, std::ios::binary);
    for (uint16_t code; file.read(reinterpret_cast<char*>(&code), 2);) adc_codes.push_back(code);
    pins.baud_step = std::llround(std::ldexp(1.0, 32) / bit_clocks);
    pins.arm_arvalid = pins.arm_awvalid = pins.arm_wvalid = pins.arm_rready = pins.arm_bready = 0;
    pins.arm_arsize = pins.arm_awsize = 2;
    pins.arm_arburst = pins.arm_awburst = 1;
    pins.rx = pins.sys_rst = pins.adc_rst = 1;
    for (int clock = 0; clock < 8; ++clock) tick();
    pins.sys_rst = pins.adc_rst = 0;
    run(16 * bit_clocks);  // the receiver must see the line idle
  }

  void run(int clocks) {
    while (clocks--) {
      drive_rx();
      tick();
      watch_tx();
    }
  }

  void read(uint32_t address, int beats) {
    pins.arm_araddr = address;
    pins.arm_arlen = beats - 1;
    pins.arm_arid = next_id();
    offer(pins.arm_arvalid, pins.arm_arready);
    while (beats--) {
      await(pins.arm_rvalid);
      require(pins.arm_rid == id && !pins.arm_rresp && pins.arm_rlast == !beats, "misanswers a read");
      fwrite(&pins.arm_rdata, 4, 1, stdout);
      offer(pins.arm_rready, pins.arm_rvalid);
    }
    run(PROCESSOR_CLOCKS);
  }

  void write(uint32_t address, int beats, int strobes, uint32_t word) {
    pins.arm_awaddr = address;
    pins.arm_awlen = beats - 1;
    pins.arm_awid = next_id();
    pins.arm_wdata = word;
    pins.arm_wstrb = strobes;
    offer(pins.arm_awvalid, pins.arm_awready);
    while (beats--) offer(pins.arm_wvalid, pins.arm_wready);
    await(pins.arm_bvalid);
    require(pins.arm_bid == id && !pins.arm_bresp, "misanswers a write");
    offer(pins.arm_bready, pins.arm_bvalid);
    if (id % 2) run(PROCESSOR_CLOCKS);  // a write is posted, so the next may follow at once
  }

 private:
  Vtop pins;
  const int bit_clocks;
  const double adc_ratio;
  std::vector<uint16_t> adc_codes;  // the two inputs in turn, played round and round
  size_t adc_at = 0;
  double adc_owed = 0;
  unsigned rx_bits = 0, tx_byte = 0;
  int rx_clocks = 0, tx_clocks = -1;
  unsigned id = 0;

  unsigned next_id() { return id = (id + 1237) % 4096; }

  void await(const CData& signal) {
    for (int waited = 0; pins.eval(), !signal; run(1))
      require(++waited < MOST_WAIT_CLOCKS, "does not answer");
  }

  void offer(CData& own, const CData& other) {
    own = 1;
    await(other);
    run(1);
    own = 0;
  }

  void edge(CData& clock) {
    clock = 0;
    pins.eval();
    clock = 1;
    pins.eval();
  }

  void tick() {
    for (adc_owed += adc_codes.empty() ? 0 : adc_ratio; adc_owed >= 1; --adc_owed) {
      pins.adc_first = adc_codes[adc_at];
      pins.adc_second = adc_codes[adc_at + 1];
      adc_at = (adc_at + 2) % adc_codes.size();
      edge(pins.adc_clk);
    }
    edge(pins.sys_clk);
  }

  void drive_rx() {
    if (rx_clocks && --rx_clocks) return;
    if (!rx_bits && !to_board.empty()) {
      rx_bits = 0x200 | to_board.front() << 1;  // between a start bit and a stop bit
      to_board.pop_front();
    }
    if (!rx_bits) return;
    pins.rx = rx_bits & 1;
    rx_bits >>= 1;
    rx_clocks = bit_clocks;
  }

  void watch_tx() {
    if (tx_clocks < 0 && pins.tx) return;
    if (++tx_clocks % bit_clocks != bit_clocks / 2) return;
    if (tx_clocks / bit_clocks < 9) {
      tx_byte = tx_byte >> 1 | pins.tx << 7;
    } else {
      to_host += char(tx_byte);
      tx_clocks = -1;
    }
  }
};

void serve_bus(Board& board) {
  enum { RUN, READ, WRITE };
  struct { uint32_t kind, address, count, shape, word; } order;
  while (fread(&order, sizeof order, 1, stdin)) {
    const int beats = order.shape & 0xFF, strobes = order.shape >> 8;
    if (order.kind == RUN) board.run(order.count);
    if (order.kind == WRITE) board.write(order.address, beats, strobes, order.word);
    for (uint32_t n = 0; order.kind == READ && n < order.count; ++n)
      board.read(order.address + 4 * beats * n, beats);
    putchar(0);
    fflush(stdout);
  }
}

void serve_serial(Board& board, int listener) {
  for (int host = -1;;) {
    pollfd waits[] = {{0, POLLIN, 0}, {host < 0 ? listener : host, POLLIN, 0}};
    poll(waits, 2, host < 0 ? -1 : 0);
    if (waits[0].revents) return;
    if (waits[1].revents && host < 0) {
      host = accept(listener, nullptr, nullptr);
    } else if (waits[1].revents) {
      uint8_t bytes[4096];
      const ssize_t size = recv(host, bytes, sizeof bytes, 0);
      if (size > 0) {
        board.to_board.insert(board.to_board.end(), bytes, bytes + size);
      } else {
        close(host);
        host = -1;
      }
    }
    board.run(1024);
    if (!board.to_host.empty()) send(host, board.to_host.data(), board.to_host.size(), MSG_NOSIGNAL);
    board.to_host.clear();
  }
}

}  // namespace

int main(int count, char** arguments) {
  VerilatedContext context;
  context.commandArgs(count, arguments);
  context.randReset(2);  // so that a missing reset shows
  context.randSeed(1);
  Board board(&context, atoi(arguments[1]), atof(arguments[2]), arguments[3]);
  if (count > 4) serve_serial(board, atoi(arguments[4]));
  else serve_bus(board);
}
