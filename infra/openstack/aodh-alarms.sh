#!/usr/bin/env bash
# Has Aodh call nodevouch when a server of the current project starts.
#
#   aodh-alarms.sh 'https://HOST/events?token=TOKEN'
#
# Aodh logs that URL and shows it to the project's members. Give serve a
# --report-token too, so that this one can only make nodevouch look at Nova.
set -euo pipefail

url=${1:?give the URL of serve or of the webhook function, with its ?token=}
for action in create power_on rebuild unshelve; do
	# An event alarm never leaves its alarm state, so without repeat-actions it fires once, ever.
	openstack alarm create --name "nodevouch-$action" --type event --event-type "compute.instance.$action.end" \
		--repeat-actions True --alarm-action "$url" -f value -c alarm_id
done
