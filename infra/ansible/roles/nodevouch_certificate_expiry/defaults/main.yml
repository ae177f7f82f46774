---
# The variables of openshift_certificate_expiry, with its defaults.
openshift_certificate_expiry_config_base: /etc/origin
openshift_certificate_expiry_warning_days: 365
openshift_certificate_expiry_show_all: false
openshift_certificate_expiry_generate_html_report: false
openshift_certificate_expiry_save_json_results: false
openshift_certificate_expiry_html_report_path: "{{ lookup('env', 'HOME') }}/cert-expiry-report.{{ nodevouch_report_stamp }}.html"
openshift_certificate_expiry_json_results_path: "{{ lookup('env', 'HOME') }}/cert-expiry-report.{{ nodevouch_report_stamp }}.json"
openshift_certificate_expiry_fail_on_warn: false

# The command on the hosts. To copy one there for the run instead, set nodevouch_binary to its path on the control host.
nodevouch_command: nodevouch
nodevouch_binary: ""
# More arguments for nodevouch scan, such as [--ignore, PATTERN].
nodevouch_scan_args: []
