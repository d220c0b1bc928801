// Usage: bun echo.js SECONDS. 32 clients and their servers echo over TCP; prints echoes a second.
const seconds = Number(process.argv[2]);
const server = Bun.listen({
  hostname: "127.0.0.1",
  port: 0,
  socket: { data: (socket, bytes) => void socket.write(bytes) },
});

let echoes = 0;

function ask(socket) {
  socket.data = { sent: `echo ${echoes}\n`, received: "" };
  socket.write(socket.data.sent);
}

function check(socket, bytes) {
  const { sent } = socket.data;
  const received = (socket.data.received += bytes);
  if (!sent.startsWith(received)) {
    console.error(`sent ${sent}, and received ${received}`);
    process.exit(1);
  }
  if (received.length < sent.length) return;
  ++echoes;
  ask(socket);
}

const started = performance.now();
for (let client = 0; client < 32; ++client) {
  Bun.connect({ hostname: "127.0.0.1", port: server.port, socket: { open: ask, data: check } });
}
await Bun.sleep(seconds * 1000);
console.log((echoes * 1000) / (performance.now() - started));
process.exit(0);
