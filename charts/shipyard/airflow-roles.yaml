# The role of the API's own user in Airflow. Airflow asks for can_edit on a DAG to start or stop its runs.
Shipyard:
  - {action: can_read, resource: DAGs}
  - {action: can_edit, resource: DAGs}
  - {action: can_create, resource: DAG Runs}
  - {action: can_read, resource: DAG Runs}
  - {action: can_edit, resource: DAG Runs}
