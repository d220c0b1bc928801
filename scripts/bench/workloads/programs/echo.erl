% Clients and servers echo over loopback TCP. Prints the echoes in each second.
-module(echo).
-export([main/1]).

-define(OPTIONS, [binary, {packet, 2}, {active, false}, {nodelay, true}]).
-define(CLIENTS, 32).

main([Seconds]) ->
    Length = list_to_integer(Seconds),
    {ok, Listener} = gen_tcp:listen(0, [{ip, {127, 0, 0, 1}}, {backlog, ?CLIENTS} | ?OPTIONS]),
    {ok, Port} = inet:port(Listener),
    Until = erlang:monotonic_time(millisecond) + 1000 * Length,
    Main = self(),
    [begin
         spawn_link(fun() -> {ok, Socket} = gen_tcp:accept(Listener), serve(Socket) end),
         spawn_link(fun() ->
                        {ok, Socket} = gen_tcp:connect({127, 0, 0, 1}, Port, ?OPTIONS),
                        Main ! {count, ask(Socket, Until, 0)}
                    end)
     end || _ <- lists:seq(1, ?CLIENTS)],
    Total = lists:sum([receive {count, Count} -> Count end || _ <- lists:seq(1, ?CLIENTS)]),
    io:format("~p~n", [Total div Length]),
    halt().

serve(Socket) ->
    case gen_tcp:recv(Socket, 0) of
        {ok, Data} -> ok = gen_tcp:send(Socket, Data), serve(Socket);
        {error, closed} -> ok
    end.

ask(Socket, Until, Count) ->
    case erlang:monotonic_time(millisecond) < Until of
        false -> Count;
        true ->
            ok = gen_tcp:send(Socket, <<Count:64>>),
            {ok, <<Count:64>>} = gen_tcp:recv(Socket, 0),
            ask(Socket, Until, Count + 1)
    end.
