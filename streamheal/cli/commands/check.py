import json
from collections import Counter

import click

from streamheal.cli.options import Common, common_options
from streamheal.logs import redact
from streamheal.names.display import printable

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red", "skip": None}


@click.command("check")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as one JSON object.")
@click.option("--strict", is_flag=True, help="Exit 1 on a warning too.")
@click.option("--settings-only", is_flag=True, help="Test only the settings, without Kafka or DataHub.")
@common_options()
def command(common: Common, as_json: bool, strict: bool, settings_only: bool) -> None:
    """Test the set-up, and say what to change. It writes nothing."""
    from streamheal.openlineage.start import check_topics
    from streamheal.ops.checks.findings import ok
    from streamheal.ops.checks.offline import try_settings
    from streamheal.ops.checks.suite import run_checks
    from streamheal.stream.preflight import refuse_unsafe_writes

    settings = common.settings
    if settings.openlineage.topic:
        check_topics(settings)
    if settings_only:
        try_settings(settings)
        refuse_unsafe_writes(settings)
    findings = []
    for name, found in [("settings", ok("they are valid"))] if settings_only else run_checks(settings):
        message, fix = redact(found.message), found.fix
        findings.append({"check": name, "status": found.status, "message": message, "fix": fix})
        if not as_json:
            status = click.style(f"{found.status:<4}", fg=_COLOURS[found.status])
            click.echo(f"{status}  {name:<14}  {printable(message)}")
            if fix:
                click.echo(f"{'':22}{printable(fix)}")
    counts = Counter(finding["status"] for finding in findings)
    passed = not (counts["fail"] or (strict and counts["warn"]))
    if as_json:
        click.echo(json.dumps({"version": 1, "passed": passed, "findings": findings}, indent=2))
    click.echo(f"failures: {counts['fail']}, warnings: {counts['warn']}", err=True)
    click.get_current_context().exit(0 if passed else 1)
