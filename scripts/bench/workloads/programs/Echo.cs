// Clients and servers echo over loopback TCP. Prints the echoes in each second.
using System;
using System.Diagnostics;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Threading.Tasks;

const int Clients = 32;
var seconds = int.Parse(args[0]);
var listener = new TcpListener(IPAddress.Loopback, 0);
listener.Start();
var clock = Stopwatch.StartNew();
for (var i = 0; i < Clients; i++) _ = Task.Run(Serve);
var counts = await Task.WhenAll(Enumerable.Range(0, Clients).Select(_ => Task.Run(Ask)));
Console.WriteLine(counts.Sum() / seconds);

async Task Serve() {
  using var client = await listener.AcceptTcpClientAsync();
  client.NoDelay = true;
  var stream = client.GetStream();
  var buffer = new byte[64];
  for (int size; (size = await stream.ReadAsync(buffer)) > 0;) {
    await stream.WriteAsync(buffer.AsMemory(0, size));
  }
}

async Task<long> Ask() {
  using var client = new TcpClient { NoDelay = true };
  await client.ConnectAsync((IPEndPoint)listener.LocalEndpoint);
  var stream = client.GetStream();
  var answer = new byte[8];
  long count = 0;
  for (; clock.Elapsed.TotalSeconds < seconds; count++) {
    await stream.WriteAsync(BitConverter.GetBytes(count));
    await stream.ReadExactlyAsync(answer);
    if (BitConverter.ToInt64(answer) != count) throw new Exception("a wrong answer");
  }
  return count;
}
