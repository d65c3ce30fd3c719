import socket

from tests.control.slack_stand_in import BOT_TOKEN, SlackStandIn
from tests.rig.stage import Receiver


def answer_to_a_post_without_its_body(server, path):
    head = f"POST {path} HTTP/1.1\r\nAuthorization: Bearer {BOT_TOKEN}\r\nContent-Length: 2\r\n\r\n"
    with socket.create_connection(server.server_address) as sender:
        sender.sendall(head.encode())
        sender.shutdown(socket.SHUT_WR)
        return sender.recv(100)


def test_a_post_whose_sender_died_before_its_body_was_never_received():
    with Receiver() as receiver:
        answer = answer_to_a_post_without_its_body(receiver, "/hook")
        receiver.shutdown()
    assert (answer, receiver.posts) == (b"", [])


def test_slack_shows_no_message_whose_sender_died_before_its_body():
    with SlackStandIn() as slack:
        answer = answer_to_a_post_without_its_body(slack, "/api/chat.postMessage")
    assert (answer, slack.messages) == (b"", {})
