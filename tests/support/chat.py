"""A scripted chat server, for faults that a real one cannot be made to show, and a real llama.cpp server."""

import json
import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3

from biasfix.models import hub

LLAMA = os.environ.get("BIASFIX_TEST_LLAMA", "")
needs_llama = pytest.mark.skipif(not LLAMA, reason="needs llama.cpp; set BIASFIX_TEST_LLAMA to its llama-server")


def completion(content, ending="stop", prompt_tokens=None, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": ending}
    return 200, {"choices": [choice], "usage": prompt_tokens and {"prompt_tokens": prompt_tokens}}


def asked(body):
    return json.loads(body["messages"][1]["content"])


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers, body))
        reply = self.server.reply(body)
        status, content, *headers = completion(reply) if isinstance(reply, str) else reply
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in [("Content-Type", "application/json"), ("Content-Length", len(content)), *headers]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def chatting(reply):
    """`reply` takes a request's body, and gives a text, or a status, a content and headers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.reply, server.seen, server.url = reply, [], f"http://127.0.0.1:{server.server_port}"
        server.keywords = {"engine": "chat", "url": server.url, "model": "big"}
        server.flags = "--engine", "chat", "--url", server.url, "--model", "big"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def write_gguf(name, path):
    """Convert a Llama with tied embeddings to llama.cpp's format."""
    import gguf
    from safetensors.torch import load_file

    base = hub.pinned(name)
    config = hub.config(base)
    hub.fetch_all(base)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    tokenizer = hub.tokenizer(base)
    control = tokenizer.get_added_tokens_decoder()
    writer.add_token_list([tokenizer.id_to_token(id) for id in range(config["vocab_size"])])
    writer.add_token_types([gguf.TokenType(3 if id in control else 1) for id in range(config["vocab_size"])])
    gguf.SpecialVocab(hub.folder(base), load_merges=True).add_to_gguf(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for key, tensor in load_file(hub.weight_files(base)[0]).items():
        if key.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp interleaves the two halves of each head
            tensor = tensor.unflatten(0, (-1, 2, half)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(
            names.get_name(key, [".weight"]), (tensor.half() if tensor.dim() > 1 else tensor.float()).numpy()
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_server(model, *flags):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [LLAMA, "--model", model, "--host", "127.0.0.1", "--port", str(port), "--parallel", "1", *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 120
            while True:
                assert process.poll() is None and time.monotonic() < deadline
                with suppress(urllib3.exceptions.HTTPError):
                    if urllib3.request("GET", f"{url}/health", retries=False).status == 200:
                        break
                time.sleep(0.2)
            yield url
        finally:
            process.terminate()
