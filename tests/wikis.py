"""Debian's MediaWiki, DokuWiki and WordPress on loopback, each with its data in a folder of its own.

with closing(MediaWiki(folder, {"Kettles": "Text with a [[Link]]"})) as wiki:
    crawl(wiki.url)
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

from tests.webserver import fresh_address

USER, PASSWORD = "Admin", "correct-horse-battery"


def needs(package):
    is_missing = not (shutil.which("php") and Path("/usr/share", package).is_dir())
    return pytest.mark.skipif(is_missing, reason=f"Debian's {package} is not installed")


class PhpSite:
    """`url` has no slash at its end. `configure` adds PHP to the site's settings at once."""

    def __init__(self, folder):
        self.folder, self.host = Path(folder), fresh_address()
        self.folder.mkdir(parents=True, exist_ok=True)
        with socket.create_server((self.host, 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://{self.host}:{self.port}"
        self._extra = self.folder / "extra.php"
        self._env = dict(os.environ)
        self._processes = []
        self.configure("")

    def configure(self, php):
        self._extra.write_text(f"<?php\n{php}\n")

    def close(self):
        for process in self._processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _run(self, *command):
        done = subprocess.run(list(map(str, command)), env=self._env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def _start(self, command, family, address):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(list(map(str, command)), env=self._env, start_new_session=True, **quiet)
        self._processes.append(process)
        give_up_at = time.monotonic() + 120
        while True:
            with socket.socket(family) as probe:
                if not probe.connect_ex(address):
                    return
            assert process.poll() is None and time.monotonic() < give_up_at, f"{command[0]} did not start"
            time.sleep(0.05)

    def _serve(self, root):
        # Settings must be read anew, and all else is compiled once.
        (self.folder / "uncached.txt").write_text(f"{self._extra}\n")
        cache = ["-d", "opcache.enable_cli=1", "-d", f"opcache.blacklist_filename={self.folder}/uncached.txt"]
        command = ["php", *cache, "-S", f"{self.host}:{self.port}", "-t", root]
        self._start(command, socket.AF_INET, (self.host, self.port))


class MediaWiki(PhpSite):
    """`articles` gives the wikitext for each title. An article is at /index.php/TITLE."""

    ROOT = Path("/usr/share/mediawiki")

    def __init__(self, folder, articles):
        super().__init__(folder)
        settings = self.folder / "LocalSettings.php"
        self._env["MW_CONFIG_FILE"] = str(settings)
        self._run(
            *("php", self.ROOT / "maintenance/install.php", "--dbtype=sqlite", f"--dbpath={self.folder}"),
            *(f"--confpath={self.folder}", f"--server={self.url}", "--scriptpath=", f"--pass={PASSWORD}"),
            *("Wiki", USER),
        )
        with settings.open("a") as file:
            file.write(f"""
                $wgPingback = false; $wgHTTPProxy = 'http://127.0.0.1:1'; $wgUsePathInfo = true;
                $wgArticlePath = '/index.php/$1'; $wgJobRunRate = 0;
                $wgCacheDirectory = '{self.folder}/cache'; require '{self._extra}';""")
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 1))
        pages = "".join(
            f"<page><title>{escape(title)}</title><revision><timestamp>{now}</timestamp><contributor>"
            f"<username>{USER}</username></contributor><text>{escape(text)}</text></revision></page>"
            for title, text in articles.items()
        )
        dump = self.folder / "dump.xml"
        dump.write_text(f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">{pages}</mediawiki>')
        self._run("php", self.ROOT / "maintenance/importDump.php", "--no-updates", dump)
        self._serve(self.ROOT)


class DokuWiki(PhpSite):
    """`articles` gives the text for each id. An article is at /doku.php?id=ID. `acl` has lines of rules."""

    def __init__(self, folder, articles, acl="* @ALL 1\n* @user 8"):
        super().__init__(folder)
        root = shutil.copytree("/usr/share/dokuwiki", self.folder / "www", ignore_dangling_symlinks=True)
        (root / "inc/preload.php").unlink()
        conf = shutil.copytree("/etc/dokuwiki", root / "conf", ignore_dangling_symlinks=True)
        shutil.copytree("/var/lib/dokuwiki/data", root / "data")
        for name, text in articles.items():
            (root / f"data/pages/{name}.txt").write_text(text)
        (conf / "local.php").write_text(
            f"<?php $conf['savedir'] = '{root}/data'; $conf['useacl'] = 1; $conf['updatecheck'] = 0;"
            f" $conf['indexdelay'] = 0; $conf['dnslookups'] = 0; require '{self._extra}';"
        )
        (conf / "acl.auth.php").write_text(acl + "\n")
        hashed = subprocess.check_output(["php", "-r", f"echo password_hash('{PASSWORD}', PASSWORD_BCRYPT);"])
        (conf / "users.auth.php").write_text(f"{USER.lower()}:{hashed.decode()}:{USER}:a@a.example:user\n")
        self._serve(root)


class WordPress(PhpSite):
    """`articles` gives the HTML for each title. They are posted a day apart, in ten categories."""

    def __init__(self, folder, articles):
        super().__init__(folder)
        data, address = self.folder / "mysql", self.folder / "mysql.sock"
        options = ["--no-defaults", f"--datadir={data}", *["--user=root"] * (os.geteuid() == 0)]
        self._run("mariadb-install-db", *options, "--skip-test-db")
        (data / "blog").mkdir()
        closed = ["--skip-networking", "--skip-grant-tables", "--innodb-flush-log-at-trx-commit=0"]
        self._start(
            ["/usr/sbin/mariadbd", *options, *closed, f"--socket={address}"], socket.AF_UNIX, str(address)
        )
        root = self.folder / "www"
        self._run("cp", "-rL", "/usr/share/wordpress", root)
        constants = {
            "DB_NAME": "blog",
            "DB_USER": "root",
            "DB_PASSWORD": "",
            "DB_HOST": f"localhost:{address}",
            "WP_HOME": self.url,
            "WP_SITEURL": self.url,
            "WP_HTTP_BLOCK_EXTERNAL": 1,
            "DISABLE_WP_CRON": 1,
        }
        defines = "".join(f"define('{name}', {value!r});" for name, value in constants.items())
        (root / "wp-config.php").write_text(
            f"<?php {defines} $table_prefix = 'wp_'; require '{self._extra}';"
            " require_once __DIR__ . '/wp-settings.php';"
        )
        (self.folder / "articles.json").write_text(json.dumps(articles))
        (self.folder / "install.php").write_text(f"""<?php
            define('WP_INSTALLING', true); $_SERVER['HTTP_HOST'] = '{self.host}';
            function wp_new_blog_notification() {{}}
            require '{root}/wp-load.php'; require '{root}/wp-admin/includes/upgrade.php';
            add_filter('pre_http_request', fn() => new WP_Error('offline'));
            wp_install('Blog', '{USER}', 'a@a.example', true, '', '{PASSWORD}');
            switch_theme('twentytwentyone');
            update_option('show_avatars', 0); update_option('default_pingback_flag', 0);
            $wp_rewrite->set_permalink_structure('/%year%/%monthnum%/%postname%/');
            delete_option('rewrite_rules');
            $day = 0;
            $articles = json_decode(file_get_contents('{self.folder}/articles.json'), true);
            foreach ($articles as $title => $text) {{
                wp_insert_post([
                    'post_title' => $title, 'post_content' => $text, 'post_status' => 'publish',
                    'post_author' => 1, 'post_date' => gmdate('Y-m-d H:i:s', time() - 86400 * ++$day),
                    'post_category' => [wp_create_category('Topic ' . $day % 10)]]);
            }}""")
        self._run("php", self.folder / "install.php")
        self._serve(root)
