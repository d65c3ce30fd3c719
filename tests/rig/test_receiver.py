import socket

from tests.rig.stage import Receiver


def test_a_post_whose_sender_died_before_its_body_was_never_received():
    with Receiver() as receiver, socket.create_connection(receiver.server_address) as sender:
        sender.sendall(b"POST /hook HTTP/1.1\r\nContent-Length: 2\r\n\r\n")
        sender.shutdown(socket.SHUT_WR)
        answer = sender.recv(100)
        receiver.shutdown()
    assert (answer, receiver.posts) == (b"", [])
