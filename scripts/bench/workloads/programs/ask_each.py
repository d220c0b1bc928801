"""Holds many connections open and asks on each, twice: wrk does not notice one that is not served.

Usage: ask_each.py URL CONNECTIONS BODY
"""

import http.client
import sys
import urllib.parse

url = urllib.parse.urlsplit(sys.argv[1])
connections = [http.client.HTTPConnection(url.netloc, timeout=10) for _ in range(int(sys.argv[2]))]
for order in connections, connections[::-1]:
    for connection in order:
        connection.request("GET", url.path)
    for connection in order:
        assert connection.getresponse().read().decode() == sys.argv[3]
