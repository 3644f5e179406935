"""A server's own limit: messages that are ready in memory, sent with no database and no relay."""
import time

from .receiver import Failure

RECORD = b"x" * 650  # about the size of an event's envelope
BATCH, WINDOW = 500, 8000  # messages in a write, and at most awaiting their acknowledgement


def send(new_server, count):
    """The server has connect(), frame(number, record) and `lines_per_acknowledgement`."""
    with new_server() as server:
        frames = [server.frame(number, RECORD) for number in range(count)]
        batches = [b"".join(frames[at:at + BATCH]) for at in range(0, count, BATCH)]
        with server.connect() as connection:
            began, lines = time.monotonic(), 0

            def wait_for(acknowledgements):
                nonlocal lines
                while lines < acknowledgements * server.lines_per_acknowledgement:
                    if not (received := connection.recv(1 << 20)):
                        raise Failure("the server closed the connection")
                    lines += received.count(b"\n")

            for number, batch in enumerate(batches, 1):
                wait_for(number * BATCH - WINDOW)
                connection.sendall(batch)
            wait_for(count)
            seconds = time.monotonic() - began
        server.wait_for(count)
        return {"rate": count / seconds}
