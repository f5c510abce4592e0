"""A lab host from which its user reaches other lab hosts, set up as people set up SSH."""

from tests.lab.host import HOME, USER, Host


class Controller(Host):
    def prepare(self):
        self.run("rm -r ~/.config/wslcuda; mkdir -p ~/.ssh/conf.d; touch ~/.ssh/known_hosts")
        self.run("ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/lab")
        self.write(f"{HOME}/.ssh/config", "Include conf.d/*\nIdentityFile ~/.ssh/lab\n", USER)
        return self

    def add(self, name, host, address="127.0.0.1", more=""):
        """Make `ssh NAME` reach `host`, and return its port."""
        port, key = host.serve_ssh(self.run("cat ~/.ssh/lab.pub"))
        self.alias(name, port, address, more)
        self.run("cat >> ~/.ssh/known_hosts", stdin=f"[{address}]:{port} {key}")
        return port

    def alias(self, name, port, address="127.0.0.1", more=""):
        text = f"Host {name}\n  HostName {address}\n  Port {port}\n  {more}\n"
        self.write(f"{HOME}/.ssh/conf.d/{name}", text, USER)


def flags(host):
    """Return the flags that name the mirrors of `host`."""
    return " ".join(
        f"--{name.replace('_', '-')} {value}" for name, value in host.settings().items()
    )
