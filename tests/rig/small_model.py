"""A real, small language model behind llama.cpp's server on loopback.

It needs the `model-test` extra. The weights come from the Hugging Face hub and stay in its cache.
"""

import contextlib
import json
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import gguf
import httpx
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

from tests.rig.stage import wait_for

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT_TOKENS = 8192
_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def write_gguf(target: Path) -> Path:
    """Convert the published weights to the one format that llama.cpp reads."""
    source = Path(snapshot_download(REPOSITORY, allow_patterns=_FILES))
    config, tokenizer, chat = (json.loads((source / name).read_bytes()) for name in _FILES[:3])
    writer = gguf.GGUFWriter(target, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, config, tokenizer)
    writer.add_chat_template(chat["chat_template"])
    _add_weights(writer, config, (source / "model.safetensors").read_bytes())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


@contextlib.contextmanager
def serving(program: str, weights: Path) -> Iterator[int]:
    """Yield the server's port. It uses one core, and its replies are short and repeatable."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size {CONTEXT_TOKENS} --parallel 1"
    options += " --threads 1 --temp 0 --n-predict 48 --metrics"
    log = weights.with_suffix(".log")

    def ready() -> bool:
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        return False

    command = [program, "--model", str(weights), *options.split()]
    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            assert wait_for(ready, 60), log.read_text()
            yield port
        finally:
            server.kill()


def tokens_generated(port: int) -> int:
    """The server's own count, since it started."""
    lines = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text.splitlines()
    metrics = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return int(metrics["llamacpp:tokens_predicted_total"])


def _add_shape(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict, tokenizer: dict) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if one in special else kinds.NORMAL for one in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer: gguf.GGUFWriter, config: dict, stored: bytes) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in safetensors.deserialize(stored):
        # A bfloat16 is the upper half of a float32.
        widened = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        values = widened.view(np.float32).reshape(tensor["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring rows of a head, where these weights pair its halves.
            halves = values.reshape(-1, 2, head_size // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        stored_as = np.float16 if values.ndim == 2 else np.float32
        writer.add_tensor(names.get_name(name, [".weight"]), values.astype(stored_as))
