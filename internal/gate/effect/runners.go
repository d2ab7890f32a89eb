package effect

const envFile = "--env-file --env-file-if-exists"

// runners lists the programs that run another command, a script or code.
var runners = []program{
	{
		names: "bash sh dash ash zsh ksh mksh rbash entry-sh entry:shell", ordered: true, stdin: Script,
		values: []values{{Text, "-o -O"}, {Read, "--rcfile --init-file"}},
		forms:  []form{{when: "-c", operands: Script}, {operands: Use}},
	},
	{names: "source .", ordered: true, stdin: Script},
	{names: "su runuser script sg", values: []values{{Script, "-c --command"}, {Text, "-s -g -u"}}},
	{names: "watch", ordered: true, values: []values{{Text, "-n --interval"}}, forms: []form{{operands: Script}}},
	{names: "trap", ordered: true, lead: []Kind{Script}, forms: []form{{operands: Text}}},
	{
		names: "env", ordered: true,
		values: []values{{Text, "-u --unset -a"}, {chdir, "-C --chdir"}, {Script, "-S --split-string"}},
		forms:  []form{{operands: Command}},
	},
	{
		names: "sudo doas", ordered: true,
		values: []values{{Text, "-u --user -g --group -h -p -C -r -t -T -U"}, {chdir, "-D --chdir"}},
		forms:  []form{{when: "-e --edit", operands: Write}, {operands: Command}},
	},
	{names: "command", ordered: true, forms: []form{{when: "-v -V", operands: Text}, {operands: Command}}},
	{
		names: "builtin busybox toybox nohup setsid unbuffer chronic xvfb-run fakeroot unshare " +
			"uv:run poetry:run pipenv:run pdm:run bundle:exec pnpm:exec entry:exec",
		ordered: true, values: []values{{Load, envFile}}, forms: []form{{operands: Command}},
	},
	{names: "uv poetry pipenv pdm bundle pnpm entry", ordered: true, sub: true},
	{names: "exec", ordered: true, values: []values{{Text, "-a"}}, forms: []form{{operands: Command}}},
	{
		names: "nice ionice stdbuf", ordered: true,
		values: []values{{Text, "-n --adjustment -c --class --classdata -i -o -e --input --output --error"}},
		forms:  []form{{operands: Command}},
	},
	{
		names: "time strace ltrace", ordered: true,
		values: []values{{Write, "-o --output"}, {Text, "-e -s --format"}},
		forms:  []form{{operands: Command}},
	},
	{
		names: "timeout taskset gosu su-exec", ordered: true, lead: []Kind{Text},
		values: []values{{Text, "-s --signal -k --kill-after"}},
		forms:  []form{{operands: Command}},
	},
	{names: "chrt", ordered: true, values: []values{{Text, "-T -P -D"}}, custom: readChrt},
	{
		names: "flock", ordered: true, lead: []Kind{Use},
		values: []values{{Script, "-c --command"}, {Text, "-w --timeout -E"}},
		forms:  []form{{operands: Command}},
	},
	{
		names: "xargs parallel", ordered: true, custom: readXargs,
		values: []values{{Text, "-I -n -P -L -s -d -E -j --max-args --max-procs --delimiter"}, {Read, "-a --arg-file"}},
	},
	{
		names: "python pypy", ordered: true, stdin: code,
		values: []values{{code, "-c"}, {Command, "-m"}, {Text, "-W -X"}},
	},
	{
		names: "node nodejs bun tsx ts-node", ordered: true, stdin: code,
		values: []values{{code, "-e --eval --print"}, {Read, "-r --require --import"}, {Load, envFile}},
		forms:  []form{{when: "-p", operands: code}, {operands: Use}},
	},
	{names: "deno", ordered: true, sub: true},
	{names: "deno:eval", forms: []form{{operands: code}}},
	{names: "perl ruby lua Rscript", ordered: true, stdin: code, values: []values{{code, "-e -E"}, {Text, "-I -M"}}},
	{names: "php", ordered: true, stdin: code, values: []values{{code, "-r"}, {Text, "-d"}}},
	{names: "sqlite duckdb", stdin: code, lead: []Kind{Use}, forms: []form{{operands: code}}},
}
