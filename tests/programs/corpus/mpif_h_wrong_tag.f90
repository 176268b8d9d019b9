! Rank 0 sends with tag 71, but rank 1 receives with tag 72.
! ranks: 2
! verdict: deadlock
! says: tag 71
! says: tag 72
! says: at stray
! says: at waits
program mpif_h_wrong_tag
  implicit none
  include 'mpif.h'
  integer :: rank, steps, ierr, status(MPI_STATUS_SIZE)
  logical :: fixed
  fixed = command_argument_count() > 0
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  steps = 100
  if (rank == 0) then
    call MPI_Send(steps, 1, MPI_INTEGER, 1, 71, MPI_COMM_WORLD, ierr) ! @stray
  else
    call MPI_Recv(steps, 1, MPI_INTEGER, 0, merge(71, 72, fixed), MPI_COMM_WORLD, status, ierr) ! @waits
  end if
  call MPI_Finalize(ierr)
end program
